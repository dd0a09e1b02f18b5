// A table of counters that is spread over the PEs. Every PE counts the same keys into it at once,
// with no lock: a compare-swap claims a slot, and an add counts.
//
//   oshcc hash_table.c -o hash_table && oshrun -n 4 ./hash_table
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

enum { SLOTS_PER_PE = 1024, KEYS = 500, FREE = 0 };

typedef struct {
  uint64_t key;
  uint64_t count;
} Slot;

static Slot* table;

// The slot of `key`, which is claimed if no PE has done so yet. `owner` gets its PE.
static Slot* find(uint64_t key, int* owner) {
  const uint64_t slots = (uint64_t)SLOTS_PER_PE * (uint64_t)shmem_n_pes();
  for (uint64_t place = key * 0x9e3779b97f4a7c15 >> 32;; place++) {
    *owner = (int)(place % slots / SLOTS_PER_PE);
    Slot* slot = &table[place % SLOTS_PER_PE];
    const uint64_t found = shmem_uint64_atomic_compare_swap(&slot->key, FREE, key, *owner);
    if (found == FREE || found == key) return slot;
  }
}

int main(void) {
  shmem_init();
  table = shmem_calloc(SLOTS_PER_PE, sizeof *table);
  if (table == NULL) shmem_global_exit(1);

  int owner = 0;
  for (uint64_t key = 1; key <= KEYS; key++) {
    Slot* slot = find(key * key, &owner);
    shmem_uint64_atomic_add(&slot->count, key, owner);
  }
  shmem_barrier_all();

  int wrong = 0;
  for (uint64_t key = 1; key <= KEYS; key++) {
    const Slot* slot = find(key * key, &owner);
    wrong += shmem_uint64_atomic_fetch(&slot->count, owner) != key * (uint64_t)shmem_n_pes();
  }
  printf("PE %d looked up %d keys, %d wrong\n", shmem_my_pe(), KEYS, wrong);
  shmem_free(table);
  shmem_finalize();
  return wrong == 0 ? 0 : 1;
}
