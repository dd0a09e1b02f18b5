// Heat spreads along a ring of cells, of which each PE holds a stretch. In each step a PE puts its
// two end cells into its neighbours' halos, with a signal, so no step needs a barrier.
//
//   oshcc halo.c -o halo && oshrun -n 4 ./halo
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 16, STEPS = 100, LEFT = 0, RIGHT = 1 };

// A neighbour may be one step ahead, so even and odd steps have halos of their own.
static long halos[2][2];
static uint64_t arrived[2];  // by side: the last step whose halo is there

static long initial_heat(int cell) { return 1000L * (cell * cell % 97); }

// cells[0] and cells[count + 1] are the halos.
static void spread(long* cells, int count) {
  long left = cells[0];
  for (int i = 1; i <= count; i++) {
    const long old = cells[i];
    cells[i] = (left + 2 * old + cells[i + 1]) / 4;
    left = old;
  }
}

// The whole ring, by one PE alone.
static int agrees_with_serial_run(const long* stretch, int me, int pes) {
  const int count = CELLS * pes;
  long* ring = calloc((size_t)count + 2, sizeof *ring);
  if (ring == NULL) shmem_global_exit(1);
  for (int i = 0; i < count; i++) ring[i + 1] = initial_heat(i);
  for (int step = 1; step <= STEPS; step++) {
    ring[0] = ring[count];
    ring[count + 1] = ring[1];
    spread(ring, count);
  }
  const int same = memcmp(stretch, &ring[1 + me * CELLS], CELLS * sizeof *ring) == 0;
  free(ring);
  return same;
}

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();

  long cells[CELLS + 2];
  for (int i = 0; i < CELLS; i++) cells[i + 1] = initial_heat(me * CELLS + i);

  for (uint64_t step = 1; step <= STEPS; step++) {
    long* halo = halos[step % 2];
    shmem_long_put_signal(&halo[RIGHT], &cells[1], 1, &arrived[RIGHT], 1, SHMEM_SIGNAL_ADD,
                          (me + pes - 1) % pes);
    shmem_long_put_signal(&halo[LEFT], &cells[CELLS], 1, &arrived[LEFT], 1, SHMEM_SIGNAL_ADD,
                          (me + 1) % pes);
    shmem_fence();  // the next step's signals must not overtake these
    shmem_signal_wait_until(&arrived[LEFT], SHMEM_CMP_GE, step);
    shmem_signal_wait_until(&arrived[RIGHT], SHMEM_CMP_GE, step);
    cells[0] = halo[LEFT];
    cells[CELLS + 1] = halo[RIGHT];
    spread(cells, CELLS);
  }

  const int right = agrees_with_serial_run(&cells[1], me, pes);
  printf("PE %d: after %d steps its cells are %s\n", me, STEPS, right ? "right" : "wrong");
  shmem_finalize();
  return right ? 0 : 1;
}
