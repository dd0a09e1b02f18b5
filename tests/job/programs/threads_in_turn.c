/* threads_in_turn [race]: a correct program in which only OpenSHMEM orders the threads and the
 * progress thread; or with an argument, one that has a race of its own. */
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

static long data[64], source[64], handed_over, ask, answer;
static uint64_t arrived;
static volatile long unguarded;

static int next_pe(void) { return (shmem_my_pe() + 1) % shmem_n_pes(); }

static void* hand_over(void* races) {
  handed_over = 5;
  shmem_long_atomic_set(&ask, 1, next_pe());
  if (races != NULL) unguarded = 1;
  return NULL;
}

int main(int argc, char** argv) {
  int provided = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  source[63] = 2;
  shmem_long_put_signal_nbi(data, source, 64, &arrived, 1, SHMEM_SIGNAL_SET, next_pe());
  shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
  long sum = data[63];
  shmem_barrier_all();
  shmem_long_put(data, source, 64, next_pe());
  shmem_barrier_all();
  sum += data[63];

  pthread_t thread;
  pthread_create(&thread, NULL, hand_over, argc > 1 ? argv : NULL);
  shmem_long_wait_until(&ask, SHMEM_CMP_EQ, 1);
  shmem_long_atomic_set(&answer, 1, next_pe());
  shmem_long_wait_until(&answer, SHMEM_CMP_EQ, 1);
  sum += handed_over + 0 * unguarded;
  pthread_join(thread, NULL);
  printf("the sum is %ld\n", sum);
  fflush(stdout);
  shmem_barrier_all();
  if (getenv("GLOBAL_EXIT") != NULL && shmem_my_pe() == 0) shmem_global_exit(0);
  shmem_finalize();
  return 0;
}
