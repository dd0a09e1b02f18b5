// The threads of every PE draw tasks from one counter, and put the results on PE 0. Each thread has
// a private context, which takes no lock and whose quiet waits only for that thread's puts.
//
//   oshcc threads.c -o threads && oshrun -n 2 ./threads
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>

enum { THREADS = 4, TASKS = 1000 };

static long next_task;
static long squares[TASKS];

static void* work(void* unused) {
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  if (shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) != 0) shmem_global_exit(1);
  for (long task = 0; (task = shmem_ctx_long_atomic_fetch_inc(context, &next_task, 0)) < TASKS;) {
    shmem_ctx_long_p(context, &squares[task], task * task, 0);
  }
  shmem_ctx_destroy(context);  // it completes the puts
  return unused;
}

int main(void) {
  int level = 0;
  if (shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) != 0) return 1;
  if (level != SHMEM_THREAD_MULTIPLE) shmem_global_exit(1);

  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    if (pthread_create(&threads[i], NULL, work, NULL) != 0) shmem_global_exit(1);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  shmem_barrier_all();

  int wrong = 0;
  if (shmem_my_pe() == 0) {
    for (long task = 0; task < TASKS; task++) wrong += squares[task] != task * task;
    printf("%d threads did %d tasks, %d wrong\n", THREADS * shmem_n_pes(), TASKS, wrong);
  }
  shmem_finalize();
  return wrong == 0 ? 0 : 1;
}
