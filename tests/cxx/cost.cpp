// Each function is written with the C calls and, unless IN_C is set, in C++. headers_test.sh
// requires the same machine code of both.
#include <complex>
#include <shmemx.hpp>

struct Cell {
  long words[3];
};
using Number = std::complex<double>;
using Cells = std::span<Cell, 4>;

#ifdef IN_C
struct Owners {
  void *team, *count;
  shmem_ctx_t ctx;
  uint64_t generation;
  void* receiver;
  shmemx_queue_t queue;
};
#define EITHER(c, ...) c
#else
struct Owners {
  shmemx::context ctx;
  shmemx::queue<Cell> queue;
};
#define EITHER(c, ...) __VA_ARGS__
#endif

extern "C" {

void put(Cell* dest, const Cell* source, unsigned count, int pe) {
  EITHER(shmem_putmem(dest, source, count * sizeof(Cell), pe), shmem_put(dest, source, count, pe));
}

void p(Cell* dest, const Cell& value, int pe) {
  EITHER(shmem_putmem(dest, &value, sizeof value, pe), shmem_p(dest, value, pe));
}

void iput(Cell* dest, const Cell* source, size_t count, int pe) {
  EITHER(shmem_ibput8(dest, source, 48, 24, 24, count, pe),
         shmem_iput(dest, source, 2, 1, count, pe));
}

void get_span(const Owners& owners, Cells dest, Cells source, int pe) {
  EITHER(shmem_ctx_getmem_nbi(owners.ctx, dest.data(), source.data(), 4 * sizeof(Cell), pe),
         shmemx::get_nbi(owners.ctx, dest, source, pe));
}

void put_span(long* dest, const long* source, size_t count, int pe) {
  EITHER(shmem_long_put(dest, source, count, pe),
         shmemx::put(std::span(dest, count), std::span(source, count), pe));
}

int broadcast(shmem_team_t team, Cells cells, int root) {
  return EITHER(shmem_broadcastmem(team, cells.data(), cells.data(), 4 * sizeof(Cell), root),
                shmemx::broadcast(team, cells, cells, root));
}

int sum(shmem_team_t team, EITHER(transom_complexd_t, Number) * numbers, size_t count) {
  return EITHER(shmem_complexd_sum_reduce, shmem_sum_reduce)(team, numbers, numbers, count);
}

void push(const Owners& owners, const Cell& cell, int pe) {
  EITHER(shmemx_queue_push(owners.queue, &cell, pe), owners.queue.push(cell, pe));
}
}
