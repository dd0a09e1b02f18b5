// Two patterns that applications are made of. Every PE works in both.
#include <shmem.h>
#include <stdint.h>

#include "bench.h"

// The n-th update of a PE is a function of the two, so that any PE can replay it.
typedef struct {
  int pe;
  size_t word;
  unsigned long value;
} Update;

static Update update_of(const Trial* trial, int pe, long n) {
  uint64_t bits = ((uint64_t)n * (uint64_t)trial->pes + (uint64_t)pe + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
  bits ^= bits >> 32;
  // Scaling by multiplication: a division would take longer than the update.
  return (Update){(int)((bits >> 32) * (uint64_t)trial->pes >> 32),
                  (uint32_t)bits * (trial->size / sizeof(long)) >> 32, bits};
}

static void gups(Trial* trial, long count) {
  const Trial t = *trial;
  for (long n = t.done; n < t.done + count; n++) {
    const Update update = update_of(&t, t.me, n);
    shmem_ulong_atomic_xor((unsigned long*)t.dest + update.word, update.value, update.pe);
  }
  shmem_quiet();
}

// The same updates again undo them. Unlike HPC Challenge's test, this forgives no lost update.
static bool check_gups(const Trial* trial) {
  unsigned long* table = trial->dest;
  for (int pe = 0; pe < trial->pes; pe++) {
    for (long n = 0; n < trial->done; n++) {
      const Update update = update_of(trial, pe, n);
      if (update.pe == trial->me) table[update.word] ^= update.value;
    }
  }
  for (size_t word = 0; word < trial->size / sizeof(long); word++) {
    if (table[word] != 0) return false;
  }
  return true;
}

// Side 0 is the PE before, in a ring, and side 1 the PE after.
static int neighbour(const Trial* trial, int side) {
  return (trial->me + (side == 0 ? trial->pes - 1 : 1)) % trial->pes;
}

static long* halo_from(const Trial* trial, int side, long step) {
  return (long*)((char*)trial->dest + (size_t)(step % 2 * 2 + side) * trial->size);
}

static long* flag_from(const Trial* trial, int side) {
  return (long*)((char*)trial->dest + HALO_SLOTS * trial->size) + side;
}

// A neighbour can be only one step ahead, so two sets of halos need no barrier.
static void halo(Trial* trial, long count) {
  const Trial t = *trial;
  const size_t last = t.size / sizeof(long) - 1;
  for (long step = t.done + 1; step <= t.done + count; step++) {
    ((long*)t.source)[last] = step;
    for (int side = 0; side < 2; side++) {
      shmem_putmem(halo_from(&t, 1 - side, step), t.source, t.size, neighbour(&t, side));
    }
    shmem_fence();
    for (int side = 0; side < 2; side++) {
      shmem_long_p(flag_from(&t, 1 - side), step, neighbour(&t, side));
    }
    for (int side = 0; side < 2; side++) {
      shmem_long_wait_until(flag_from(&t, side), SHMEM_CMP_GE, step);
      if (halo_from(&t, side, step)[last] != step) trial->wrong++;
    }
  }
}

static bool check_halo(const Trial* trial) {
  const size_t size = trial->size - sizeof(long);
  return holds_pattern(halo_from(trial, 0, trial->done), size, neighbour(trial, 0), 0) &&
         holds_pattern(halo_from(trial, 1, trial->done), size, neighbour(trial, 1), 0);
}

const Benchmark application_benchmarks[] = {
    {"gups", "atomic updates at random places of all PEs' tables", UPDATES, gups, check_gups,
     MIN_BUFFER_SIZE, NULL, HOST_ONLY},
    {"halo", "an exchange with both neighbours in a ring", STEP, halo, check_halo, sizeof(long),
     NULL, HOST_ONLY},
    {0},
};
