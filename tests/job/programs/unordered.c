/* unordered MISTAKE: programs that pass on one host only by luck. With a second argument, "mended",
 * each is correct. PE 1 prints what it has read wrongly. */
#include <stdio.h>

#include "scenario.h"

static long data[8], flags[8];
static int is_mended;
static int wrong;

static void expect(long seen, long wanted) { wrong += seen != wanted; }

/* Each round is at another place in the program, as a new line is held for longest. On a busy
 * machine a reader can miss one. */
#define ROUNDS(round) round(0) round(1) round(2) round(3) round(4) round(5) round(6)

/* `then` is what PE 0 does after the flag. */
#define NO_FENCE_THEN(i, then)                         \
  if (shmem_my_pe() == 0) {                            \
    shmem_long_p(&data[i], 7, 1);                      \
    if (is_mended) shmem_fence();                      \
    shmem_long_atomic_set(&flags[i], 1, 1);            \
    then;                                              \
  } else if (shmem_my_pe() == 1) {                     \
    shmem_long_wait_until(&flags[i], SHMEM_CMP_EQ, 1); \
    expect(data[i], 7);                                \
  }                                                    \
  shmem_barrier_all();

#define NO_FENCE(i) NO_FENCE_THEN(i, (void)0)
/* The flag is not the last that is sent. */
#define NO_FENCE_BEFORE_MORE(i) NO_FENCE_THEN(i, shmem_long_atomic_inc(&flags[7], 2))
/* The fence comes after the flag, and what follows it forces both out. */
#define FENCE_AND_FETCH(i) \
  NO_FENCE_THEN(i, (shmem_fence(), shmem_long_atomic_fetch_inc(&flags[7], 1)))
#define FENCE_AND_ADD(i) NO_FENCE_THEN(i, (shmem_fence(), shmem_long_atomic_inc(&flags[7], 1)))

/* One line sends the data, the flag, and more. */
#define ONE_LINE(i)                                          \
  if (shmem_my_pe() == 0) {                                  \
    long* const places[] = {&data[i], &flags[i], &flags[7]}; \
    for (volatile int k = 0; k < 3; ++k) {                   \
      shmem_long_atomic_set(places[k], 7, 1);                \
      if (is_mended) shmem_fence();                          \
    }                                                        \
  } else if (shmem_my_pe() == 1) {                           \
    shmem_long_wait_until(&flags[i], SHMEM_CMP_EQ, 7);       \
    expect(data[i], 7);                                      \
  }                                                          \
  shmem_barrier_all();

/* The fence is not for the data's context. PE 0 then makes no call until PE 1 has read. */
#define OTHER_CONTEXT(i)                                                    \
  if (shmem_my_pe() == 0) {                                                 \
    shmem_ctx_long_p(ctx, &data[i], 7, 1);                                  \
    is_mended ? shmem_ctx_quiet(ctx) : shmem_fence();                       \
    shmem_long_atomic_set(&flags[i], 1, 1);                                 \
    while (__atomic_load_n(&flags[i], __ATOMIC_ACQUIRE) == 0) usleep(1000); \
  } else if (shmem_my_pe() == 1) {                                          \
    shmem_long_wait_until(&flags[i], SHMEM_CMP_EQ, 1);                      \
    expect(data[i], 7);                                                     \
    shmem_long_atomic_set(&flags[i], 1, 0);                                 \
  }                                                                         \
  shmem_barrier_all();

#define NO_QUIET(i)                                    \
  if (shmem_my_pe() == 0) {                            \
    shmem_long_p(&data[i], 7, 2);                      \
    is_mended ? shmem_quiet() : shmem_fence();         \
    shmem_long_atomic_set(&flags[i], 1, 1);            \
  } else if (shmem_my_pe() == 1) {                     \
    shmem_long_wait_until(&flags[i], SHMEM_CMP_EQ, 1); \
    expect(shmem_long_g(&data[i], 2), 7);              \
  }                                                    \
  shmem_barrier_all();

#define NO_BARRIER(i)                                   \
  if (shmem_my_pe() == 0) shmem_long_p(&data[i], 7, 1); \
  is_mended ? shmem_barrier_all() : shmem_sync_all();   \
  if (shmem_my_pe() == 1) expect(data[i], 7);           \
  shmem_barrier_all();

#define REUSED_SOURCE(i)                         \
  if (shmem_my_pe() == 0) {                      \
    static long source;                          \
    source = 7;                                  \
    shmem_long_put_nbi(&data[i], &source, 1, 1); \
    if (is_mended) shmem_quiet();                \
    source = 8;                                  \
  }                                              \
  shmem_barrier_all();                           \
  if (shmem_my_pe() == 1) expect(data[i], 7);

static void no_fence(void) { ROUNDS(NO_FENCE) }
static void no_fence_before_more(void) { ROUNDS(NO_FENCE_BEFORE_MORE) }
static void fence_and_fetch(void) { ROUNDS(FENCE_AND_FETCH) }
static void fence_and_add(void) { ROUNDS(FENCE_AND_ADD) }
static void one_line(void) { ROUNDS(ONE_LINE) }
static void no_quiet(void) { ROUNDS(NO_QUIET) }
static void no_barrier(void) { ROUNDS(NO_BARRIER) }
static void reused_source(void) { ROUNDS(REUSED_SOURCE) }

static void other_context(void) {
  shmem_ctx_t ctx;
  CHECK(shmem_ctx_create(0, &ctx) == 0);
  ROUNDS(OTHER_CONTEXT)
  shmem_ctx_destroy(ctx);
}

static void early_read(void) {
  long value = 0;
  shmem_long_get_nbi(&value, data, 1, 0);
  if (is_mended) shmem_quiet();
  expect(*(volatile long*)&value, 0);
  shmem_quiet();
}

static void unordered(const char* mistake) {
  is_mended = strcmp(scenario_argument(1), "mended") == 0;
  shmem_init();
  if (strcmp(mistake, "fence") == 0) no_fence();
  if (strcmp(mistake, "earlier_fence") == 0) no_fence_before_more();
  if (strcmp(mistake, "fence_and_fetch") == 0) fence_and_fetch();
  if (strcmp(mistake, "fence_and_add") == 0) fence_and_add();
  if (strcmp(mistake, "one_line") == 0) one_line();
  if (strcmp(mistake, "other_context") == 0) other_context();
  if (strcmp(mistake, "quiet") == 0) no_quiet();
  if (strcmp(mistake, "barrier") == 0) no_barrier();
  if (strcmp(mistake, "source") == 0) reused_source();
  if (strcmp(mistake, "result") == 0) early_read();
  if (shmem_my_pe() == 1) puts(wrong == 0 ? "right" : "wrong");
  shmem_finalize();
}

/* Correct, though neither PE makes a call while it waits, and the reply is a plain store. */
static void wait_by_loads(const char* fences_again) {
  shmem_init();
  long* arrived = shmem_calloc(2, sizeof *arrived);
  if (shmem_my_pe() == 0) shmem_long_atomic_set(&arrived[0], 1, 1);
  while (__atomic_load_n(&arrived[shmem_my_pe() == 0], __ATOMIC_ACQUIRE) == 0) continue;
  if (shmem_my_pe() == 1) {
    shmem_long_p(data, 7, 0);
    shmem_fence();
    long* their_flag = shmem_ptr(&arrived[1], 0);
    CHECK(their_flag != NULL);
    shmem_long_p(&data[1], 8, 0);
    if (*fences_again != '\0') shmem_fence();
    __atomic_store_n(their_flag, 1, __ATOMIC_RELEASE);
  } else {
    CHECK(data[0] == 7 && (*fences_again == '\0' || data[1] == 8));
  }
  shmem_finalize();
}

/* Prints in which turn each of twelve fetches was served. */
static void order_of_landing(const char* unused) {
  (void)unused;
  shmem_init();
  long turns[12];
  for (volatile int i = 0; i < 12; ++i) shmem_long_atomic_fetch_inc_nbi(&turns[i], data, 0);
  shmem_quiet();
  for (int i = 0; i < 12; ++i) printf("%ld%c", turns[i], i == 11 ? '\n' : ' ');
  shmem_finalize();
}

const struct scenario ordering_scenarios[] = {{"unordered", unordered},
                                              {"wait_by_loads", wait_by_loads},
                                              {"order_of_landing", order_of_landing},
                                              {NULL, NULL}};
