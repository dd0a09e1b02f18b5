/* Programs whose profiles are known. The tests find a call by the comment on its line. */
#include <pthread.h>
#include <shmemx.h>

#include "scenario.h"

static long words[64];
static long results[64];
static uint64_t signal_word;
static long lock;
static shmemx_queue_t queue;

static void on_items(const void* items, size_t count, int from, void* unused) {
  (void)items, (void)unused;
  for (size_t i = 0; i < count; ++i) shmem_long_atomic_inc(&words[9], from); /* in handler */
}

/* For 3 PEs. */
static void every_kind(const char* unused) {
  (void)unused;
  shmem_init();
  const int next = next_pe();
  long got[8] = {0};
  char* block = shmem_malloc(200000);                                                /* allocate */
  for (int i = 0; i < 5000; ++i) shmem_long_p(words, i, next);                       /* small put */
  shmem_putmem(block, block + 100000, 100000, next);                                 /* large put */
  shmem_long_iput(&words[16], got, 2, 1, 3, next);                                   /* strided */
  shmem_fence();                                                                     /* fence */
  shmem_long_put_signal(&words[1], got, 2, &signal_word, 1, SHMEM_SIGNAL_ADD, next); /* both */
  shmem_signal_add(&signal_word, 1, next);                              /* signal alone */
  shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 2);               /* wait */
  shmem_barrier_all();                                                  /* first barrier */
  for (int i = 0; i < 7; ++i) CHECK(shmem_long_g(words, next) == 4999); /* get */
  shmem_long_get_nbi(got, words, 4, next);                              /* later get */
  shmem_long_atomic_fetch_add_nbi(&got[5], &words[8], 1, next);         /* later add */
  shmem_quiet();                                                        /* quiet */
  CHECK(shmem_int_atomic_fetch_inc((int*)&words[7], next) == 0);        /* increment */
  shmem_set_lock(&lock);                                                /* lock */
  shmem_clear_lock(&lock);
  shmem_barrier_all();
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, results, words, 5);   /* reduce */
  shmem_long_alltoall(SHMEM_TEAM_WORLD, &results[8], words, 2); /* alltoall */

  CHECK(shmemx_queue_create(SHMEM_TEAM_WORLD, 16, on_items, NULL, &queue) == 0);
  for (int i = 0; i < 100; ++i) shmemx_queue_push(queue, got, next); /* push */
  shmemx_queue_destroy(queue);

  /* The team's PE 0 is the world's PE 2. */
  shmem_team_t team = SHMEM_TEAM_INVALID;
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 2, -1, 3, NULL, 0, &team) == 0);
  CHECK(shmem_team_create_ctx(team, 0, &context) == 0);
  if (shmem_my_pe() == 2) shmem_ctx_char_p(context, block, 1, 0); /* in team */

  shmem_pcontrol(0);
  shmem_long_p(&words[10], 5, next); /* paused */
  shmem_barrier_all();               /* paused */
  shmem_pcontrol(1);
  CHECK(words[10] == 5 && words[9] == 100);
  shmem_sync_all(); /* resumed */
  shmem_finalize();
}

/* For 3 PEs. Each collective has a decimal digit of the traffic to itself. */
static void collectives(const char* unused) {
  (void)unused;
  shmem_init();
  const int me = shmem_my_pe();
  char* dest = shmem_malloc(20000);
  char* source = shmem_calloc(20000, 1);
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  shmem_broadcastmem(SHMEM_TEAM_WORLD, dest, source, 1, 0);
  shmem_collectmem(SHMEM_TEAM_SHARED, dest, source, me == 1 ? 110 : 0);
  shmemx_alltoallsmem_nb(SHMEM_TEAM_WORLD, dest, source, 2, 2, 1000, &request);
  shmemx_req_wait(&request);
  shmem_char_sum_exscan(SHMEM_TEAM_WORLD, dest, source, 10000);
  shmem_finalize();
}

static void full_heap(const char* unused) {
  (void)unused;
  shmem_init();
  for (size_t size = 1 << 20; size != 0;) {
    if (shmem_malloc(size) == NULL) size /= 2;
  }
  shmem_putmem(&words[shmem_my_pe()], results, (size_t)shmem_my_pe(), 0); /* before the end */
  shmem_finalize();
}

static void* put_often(void* word) {
  for (int i = 0; i < 1000; ++i) shmem_long_p(word, i, next_pe()); /* in thread */
  return NULL;
}

/* It ends without a finalize. */
static void in_threads(const char* unused) {
  (void)unused;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL);
  for (int round = 0; round < 2; ++round) {
    pthread_t threads[4];
    for (int i = 0; i < 4; ++i) CHECK(pthread_create(&threads[i], NULL, put_often, &words[i]) == 0);
    for (int i = 0; i < 4; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
  }
}

static void restarts(const char* unused) {
  (void)unused;
  for (int round = 0; round < 2; ++round) {
    shmem_init();
    CHECK(chdir("/") == 0);
    shmem_long_p(words, 1, next_pe()); /* each start */
    shmem_finalize();
  }
}

/* Stands for another job that was given the same directory, and ends first. */
static void overtaken(const char* path) {
  shmem_init();
  FILE* file = fopen(path, "w");
  CHECK(file != NULL && fputs("theirs", file) >= 0 && fclose(file) == 0);
  shmem_finalize();
}

/* PE 1 is late. The first barrier, which is not recorded, evens out the start. */
static void uneven(const char* unused) {
  (void)unused;
  shmem_init();
  shmem_pcontrol(0);
  shmem_barrier_all();
  shmem_pcontrol(1);
  if (shmem_my_pe() == 1) sleep(2);
  shmem_barrier_all(); /* uneven */
  shmem_finalize();
}

static void gets(const char* count) {
  shmem_init();
  const int next = next_pe();
  for (long i = number(count); i > 0; --i) CHECK(shmem_long_g(words, next) == 0); /* loop */
  if (*scenario_argument(1) != '\0') shmem_pcontrol(0); /* so that the loop is all of the run */
  if (shmem_my_pe() == 1) usleep(20000);
  shmem_sync_all(); /* after the loop */
  shmem_finalize();
}

const struct scenario profile_scenarios[] = {{"profile_every_kind", every_kind},
                                             {"profile_collectives", collectives},
                                             {"profile_full_heap", full_heap},
                                             {"profile_threads", in_threads},
                                             {"profile_restarts", restarts},
                                             {"profile_overtaken", overtaken},
                                             {"profile_uneven", uneven},
                                             {"profile_gets", gets},
                                             {NULL, NULL}};
