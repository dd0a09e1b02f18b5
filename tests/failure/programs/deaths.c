/* Jobs that do not ask to survive, in which a test kills or stops a PE, or cuts its link. */
#include <sys/prctl.h>
#include <sys/time.h>

#include "failure.h"

static long flag;
static long lock;
static char* source;

static void leave_when_told(const char* how) {
  hold();
  if (strcmp(how, "_exit") == 0) _exit(0);
  exit((int)strtol(how, NULL, 10));
}

/* stay ACTIVITY VICTIM [STATUS|_exit]: the victim idles, and the others do this for ever. */
static void stay(const char* unused) {
  (void)unused;
  /* Without the signal that launch asks for, it is up to the library to notice a dead launcher. */
  if (given(0, "orphaned")) CHECK(prctl(PR_SET_PDEATHSIG, 0) == 0);
  alarm(200);
  shmem_init();
  const size_t block_size = bulk_size();
  CHECK((source = calloc(1, block_size)) != NULL);
  const int victim = (int)number(word(1));
  char* block = shmem_malloc(block_size);
  if (shmem_my_pe() == victim && given(0, "lock")) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (given(0, "put") || given(0, "get") || given(0, "post"))
    shmem_getmem(source, block, 1, victim);
  announce();
  if (shmem_my_pe() == victim) leave_when_told(word(2));

  if (given(0, "post")) {
    hold();
    shmem_putmem_nbi(block, block, block_size, victim);
    shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
  }
  if (given(0, "barrier")) shmem_barrier_all();
  if (given(0, "lock")) shmem_set_lock(&lock);
  if (given(0, "finalize")) shmem_finalize();
  if (given(0, "wait") || given(0, "orphaned")) shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
  while (given(0, "compute")) usleep(10000);
  while (given(0, "get")) shmem_getmem(source, block, block_size, victim);
  while (given(0, "put")) shmem_putmem(block, source, block_size, victim);
  CHECK(!"the call returned without the victim");
}

static void die_after(long microseconds) {
  const struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
  CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

/* die_starting MICROSECONDS: with 0, this PE waits to be ended. */
static void die_starting(const char* microseconds) {
  die_after(number(microseconds));
  shmem_init();
  shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
}

/* die_finalizing MICROSECONDS: PE 1 dies that long after it calls shmem_finalize. */
static void die_finalizing(const char* microseconds) {
  shmem_init();
  const int me = shmem_my_pe();
  for (int pe = 0; pe < shmem_n_pes(); ++pe) shmem_long_p(&flag, 1, pe);
  shmem_barrier_all();
  if (me == 1) die_after(number(microseconds));
  shmem_finalize();
  if (me == 1) hold();
}

/* The test stops PE 1, and releases the others. They fill its sockets, and wait for it. */
static void outlast_a_stop(const char* unused) {
  (void)unused;
  shmem_init();
  const int me = shmem_my_pe();
  const size_t block_size = bulk_size();
  CHECK((source = calloc(1, block_size)) != NULL);
  char* blocks = shmem_calloc((size_t)shmem_n_pes(), block_size);
  announce();
  hold();
  memset(source, me + 1, block_size);
  for (int i = 0; i < 3; ++i)
    shmem_putmem_nbi(blocks + (size_t)me * block_size, source, block_size, 1);
  shmem_long_atomic_inc(&flag, 1);
  shmem_barrier_all();
  for (int pe = 0; me == 1 && pe < shmem_n_pes(); ++pe) {
    memset(source, pe + 1, block_size);
    CHECK(memcmp(blocks + (size_t)pe * block_size, source, block_size) == 0);
  }
  CHECK(shmem_long_atomic_fetch(&flag, 1) == shmem_n_pes());
  shmem_finalize();
}

const struct scenario death_scenarios[] = {{"stay", stay},
                                           {"die_starting", die_starting},
                                           {"die_finalizing", die_finalizing},
                                           {"outlast_a_stop", outlast_a_stop},
                                           {NULL, NULL}};
