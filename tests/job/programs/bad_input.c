/* `scenario bad_input MISTAKE` makes the mistake on every PE, and `bad_input_on_last` on one. */
#include "scenario.h"

static long global[4];
static const long constant[4] = {1, 2, 3, 4};

static int is(const char* text, const char* name) { return strcmp(text, name) == 0; }

static void misuse_addresses(const char* mistake, long* heap) {
  long local[4] = {0};
  long* unshared = malloc(sizeof local);
  const int peer = next_pe();
  if (is(mistake, "pe_too_large")) shmem_long_p(heap, 1, shmem_n_pes());
  if (is(mistake, "pe_negative")) shmem_long_g(global, -1);
  if (is(mistake, "stack_target")) shmem_long_put(local, local, 4, peer);
  if (is(mistake, "malloc_source")) shmem_getmem(local, unshared, sizeof local, peer);
  if (is(mistake, "stack_wait")) shmem_long_wait_until(local, SHMEM_CMP_NE, 0);
  if (is(mistake, "past_the_heap")) shmem_putmem(heap, local, (size_t)1 << 40, peer);
  if (is(mistake, "past_the_globals")) shmem_getmem_nbi(local, global, (size_t)1 << 40, peer);
  if (is(mistake, "negative_count")) shmem_long_put(heap, local, (size_t)-1, peer);
  if (is(mistake, "constant_target")) shmem_long_p((long*)constant, 1, peer);
  if (is(mistake, "null_source")) shmem_putmem(heap, NULL, 8, peer);
  if (is(mistake, "null_target")) shmem_putmem(NULL, local, 8, peer);
  if (is(mistake, "null_result")) shmem_long_get(NULL, heap, 1, peer);
  if (is(mistake, "misaligned")) shmem_long_atomic_add((long*)((char*)heap + 4), 1, peer);
  free(unshared);
}

static void misuse_the_heap(const char* mistake, long* heap) {
  const size_t differing = 100 * ((size_t)shmem_my_pe() + 1);
  if (is(mistake, "sizes_differ")) shmem_malloc(differing);
  if (is(mistake, "new_sizes_differ")) shmem_realloc(heap, differing);
  if (is(mistake, "one_size_needs_growth")) shmem_malloc(shmem_my_pe() == 1 ? 50000000 : 8);
  if (is(mistake, "odd_alignment")) shmem_align(24, 8);
  if (is(mistake, "foreign_free")) shmem_free(global);
  if (is(mistake, "double_free")) {
    shmem_free(heap);
    shmem_free(heap);
  }
}

static void make(const char* mistake, int only_on_last) {
  if (is(mistake, "put_before_init")) shmem_long_p(global, 1, 0);
  if (is(mistake, "malloc_before_init")) shmem_malloc(8);
  shmem_init();
  long* heap = shmem_malloc(sizeof global);
  const int errs = !only_on_last || shmem_my_pe() == shmem_n_pes() - 1;
  if (errs) misuse_addresses(mistake, heap);
  if (errs) misuse_the_heap(mistake, heap);
  shmem_finalize();
  if (errs && is(mistake, "get_after_finalize")) shmem_long_g(heap, 0);
}

static void on_all(const char* mistake) { make(mistake, 0); }
static void on_last(const char* mistake) { make(mistake, 1); }

const struct scenario bad_input_scenarios[] = {
    {"bad_input", on_all}, {"bad_input_on_last", on_last}, {NULL, NULL}};
