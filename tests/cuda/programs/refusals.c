/* What needs a CPU to touch a word, given one on the GPU. Only PE 0 errs, and the job must end. */
#include "gpu.h"

static long host_word;
static long host_sync[SHMEM_SYNC_SIZE];

#define CASE(name, call)         \
  if (strcmp(what, name) == 0) { \
    call;                        \
    return;                      \
  }

static void misuse(const char* what, long* word) {
  uint64_t* const signal = (uint64_t*)word;
  CASE("add", shmem_long_atomic_add(word, 1, 1))
  CASE("own_add", shmem_long_atomic_add(word, 1, 0))
  CASE("fetch", shmem_int_atomic_fetch((int*)word, 1))
  CASE("compare_swap_nbi", shmem_long_atomic_compare_swap_nbi(&host_word, word, 0, 1, 1))
  CASE("wait_until", shmem_long_wait_until(word, SHMEM_CMP_NE, 1))
  CASE("wait_until_any", shmem_long_wait_until_any(word, 4, NULL, SHMEM_CMP_NE, 1))
  CASE("test", shmem_long_test(word, SHMEM_CMP_EQ, 0))
  CASE("test_all", shmem_long_test_all(word, 4, NULL, SHMEM_CMP_EQ, 0))
  CASE("put_signal",
       shmem_long_put_signal(&host_word, host_sync, 1, signal, 1, SHMEM_SIGNAL_SET, 1))
  CASE("signal_add", shmem_signal_add(signal, 1, 1))
  CASE("signal_fetch", shmem_signal_fetch(signal))
  CASE("signal_wait", shmem_signal_wait_until(signal, SHMEM_CMP_NE, 1))
  CASE("set_lock", shmem_set_lock(word))
  CASE("test_lock", shmem_test_lock(word))
  long on_stack = 0;
  CASE("private_source", shmem_long_sum_reduce(SHMEM_TEAM_WORLD, word, &on_stack, 1))
  CASE("device_source", shmem_broadcastmem(SHMEM_TEAM_WORLD, &host_word, cuda_malloc(8), 8, 0))
  CASE("barrier", shmem_barrier(0, 0, 2, word))
  CHECK(!"there is no such misuse");
}

static void refusal(const char* what) {
  shmem_init();
  long* const word = (long*)gpu_heap(KiB * sizeof(long));
  if (shmem_my_pe() == 0) {
    misuse(what, word);
    CHECK(!"it was let through");
  }
  shmem_barrier_all();
}

const struct scenario refusal_scenarios[] = {{"refusal", refusal}, {NULL, NULL}};
