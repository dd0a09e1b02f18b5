// Heat spreads over a plate whose top edge is hot. Each PE keeps a band of rows on its GPU, and
// after each Jacobi sweep puts its outer rows into its neighbours' halos. At the end every PE
// compares its band with a solution that its CPU works out alone.
//
//   nvcc -c jacobi.cu $(oshc++ --showme:compile | grep -o -- '-I[^ ]*')
//   oshc++ jacobi.o -L/usr/local/cuda/lib64 -lcudart_static -o jacobi && oshrun -n 4 ./jacobi
#include <cuda_runtime.h>
#include <shmem.h>
#include <shmemx.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

namespace {

constexpr int columns = 256;
constexpr int rows = 8;  // of each PE, between two halo rows
constexpr int sweeps = 100;
constexpr size_t band = size_t{rows + 2} * columns;

// How many sweeps' rows have come from above and from below. Signals live in host memory.
uint64_t from_above, from_below;

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "jacobi: %s\n", cudaGetErrorString(result));
  shmem_global_exit(1);
}

__host__ __device__ double mean_around(const double* cell) {
  return (cell[-columns] + cell[columns] + cell[-1] + cell[1]) / 4;
}

// A block for each row, and a thread for each inner column.
__global__ void sweep(double* next, const double* now) {
  const unsigned cell = (blockIdx.x + 1) * columns + threadIdx.x + 1;
  next[cell] = mean_around(now + cell);
}

std::vector<double> starting_plate(int pes) {
  std::vector<double> plate(static_cast<size_t>(pes * rows + 2) * columns);
  for (size_t cell = 0; cell < plate.size(); ++cell) {
    plate[cell] = cell < columns ? 100 : static_cast<double>(cell * cell % 17);
  }
  return plate;
}

std::vector<double> solve_on_cpu(std::vector<double> now) {
  std::vector<double> next = now;
  for (int i = 0; i < sweeps; ++i, now.swap(next)) {
    for (size_t row = columns; row + columns < now.size(); row += columns) {
      for (size_t cell = row + 1; cell < row + columns - 1; ++cell)
        next[cell] = mean_around(&now[cell]);
    }
  }
  return now;
}

// A neighbour is at most one sweep ahead, so it never writes the halo that a kernel here reads.
void exchange_halos(double* grid, uint64_t done) {
  const int me = shmem_my_pe();
  const bool above = me > 0, below = me < shmem_n_pes() - 1;
  if (above) {
    shmem_double_put_signal(grid + (rows + 1) * columns, grid + columns, columns, &from_below, done,
                            SHMEM_SIGNAL_SET, me - 1);
  }
  if (below) {
    shmem_double_put_signal(grid, grid + rows * columns, columns, &from_above, done,
                            SHMEM_SIGNAL_SET, me + 1);
  }
  if (above) shmem_signal_wait_until(&from_above, SHMEM_CMP_GE, done);
  if (below) shmem_signal_wait_until(&from_below, SHMEM_CMP_GE, done);
}

}  // namespace

int main() {
  shmem_init();
  // This also picks a GPU and makes it current, unless the program has called cudaSetDevice.
  auto* grids =
      static_cast<double*>(shmem_malloc_with_hints(2 * band * sizeof(double), SHMEMX_MALLOC_CUDA));
  if (grids == nullptr) shmem_global_exit(1);
  double *now = grids, *next = grids + band;

  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3(rows);
  launch.blockDim = dim3(columns - 2);
  check(cudaStreamCreateWithFlags(&launch.stream, cudaStreamNonBlocking));
  const std::vector<double> plate = starting_plate(shmem_n_pes());
  const size_t first = static_cast<size_t>(shmem_my_pe()) * rows * columns;
  for (double* grid : {now, next}) {
    check(cudaMemcpyAsync(grid, &plate[first], band * sizeof(double), cudaMemcpyDefault,
                          launch.stream));
  }
  check(cudaStreamSynchronize(launch.stream));
  shmem_barrier_all();

  for (uint64_t done = 1; done <= sweeps; ++done, std::swap(now, next)) {
    check(cudaLaunchKernelEx(&launch, sweep, next, now));
    check(cudaStreamSynchronize(launch.stream));  // a put does not wait for kernels
    exchange_halos(next, done);
  }

  std::vector<double> result(band);
  shmem_double_get(result.data(), now, band, shmem_my_pe());
  const std::vector<double> expected = solve_on_cpu(plate);
  const bool right = std::equal(result.begin(), result.end(), &expected[first],
                                [](double a, double b) { return std::abs(a - b) < 1e-9; });
  std::printf("PE %d: after %d sweeps the band is %s\n", shmem_my_pe(), sweeps,
              right ? "right" : "wrong");
  check(cudaStreamDestroy(launch.stream));
  shmem_free(grids);
  shmem_finalize();
  return right ? 0 : 1;
}
