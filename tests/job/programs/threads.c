/* Several threads of a PE. It is apart from the other scenarios, since a program that can cancel
 * threads takes other paths through the library. */
#include <pthread.h>
#include <sched.h>

#include "scenario.h"

enum { threads = 3, turns = 50 };

static long lock;
static long total;
static long flag;
static const char* call;
static int returned;

static void start(void) {
  int level = 0;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
}

static void* add_under_lock(void* unused) {
  for (int turn = 0; turn < turns; ++turn) {
    if (turn % 2 == 0) shmem_set_lock(&lock);
    while (turn % 2 == 1 && shmem_test_lock(&lock) != 0) sched_yield();
    const long before = shmem_long_g(&total, 0);
    sched_yield();
    shmem_long_p(&total, before + 1, 0);
    shmem_clear_lock(&lock);
  }
  return unused;
}

static void same_lock(const char* unused) {
  (void)unused;
  start();
  pthread_t all[threads];
  for (int i = 0; i < threads; ++i) CHECK(pthread_create(&all[i], NULL, add_under_lock, NULL) == 0);
  for (int i = 0; i < threads; ++i) CHECK(pthread_join(all[i], NULL) == 0);
  shmem_barrier_all();
  CHECK(shmem_long_g(&total, 0) == (long)threads * turns * shmem_n_pes());
  shmem_finalize();
}

static void lock_twice(const char* unused) {
  (void)unused;
  start();
  shmem_set_lock(&lock);
  shmem_set_lock(&lock);
}

/* The cancellation is pending all through the call. */
static void* call_while_cancelled(void* unused) {
  pthread_cancel(pthread_self());
  if (strcmp(call, "wait") == 0) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
  if (strcmp(call, "lock") == 0) shmem_set_lock(&lock);
  if (strcmp(call, "lock") == 0) shmem_clear_lock(&lock);
  while (strcmp(call, "get") == 0 && shmem_long_atomic_fetch(&flag, 1) == 0) continue;
  returned = 1;
  pthread_testcancel();
  return unused;
}

static void cancel(const char* name) {
  call = name;
  start();
  if (shmem_my_pe() == 1) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) {
    pthread_t thread;
    void* result = NULL;
    CHECK(pthread_create(&thread, NULL, call_while_cancelled, NULL) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result != NULL && returned);
  } else {
    usleep(300000);
    for (int pe = 0; pe < 2; ++pe) shmem_long_atomic_set(&flag, 1, pe);
    shmem_clear_lock(&lock);
  }
  shmem_finalize();
}

int main(int argc, char** argv) {
  static const struct scenario own[] = {
      {"same_lock", same_lock}, {"lock_twice", lock_twice}, {"cancel", cancel}, {NULL, NULL}};
  const struct scenario* const table = own;
  CHECK(argc > 1);
  return run_scenario(&table, 1, argv[1], argc > 2 ? argv[2] : "");
}
