// Puts and gets from the first PE to the last. Each loop works on a copy of the trial, which the
// compiler keeps in registers across the calls.
#include <shmem.h>

#include "bench.h"

enum { STREAM_WORDS = MIN_BUFFER_SIZE / sizeof(long) };

static void put_latency(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) {
    shmem_putmem(t.dest, t.source, t.size, t.target);
    shmem_quiet();
  }
}

static void get_latency(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) shmem_getmem(t.dest, t.source, t.size, t.target);
}

static void put_stream(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) shmem_putmem(t.dest, t.source, t.size, t.target);
  shmem_quiet();
}

static void put_windows(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 1; i <= count; i++) {
    shmem_putmem_nbi(t.dest, t.source, t.size, t.target);
    if (i % WINDOW == 0 || i == count) shmem_quiet();
  }
}

static void get_windows(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 1; i <= count; i++) {
    shmem_getmem_nbi(t.dest, t.source, t.size, t.target);
    if (i % WINDOW == 0 || i == count) shmem_quiet();
  }
}

static bool arrived(const Trial* trial, int from) {
  return holds_pattern(trial->dest, trial->size, from, 0) && ((char*)trial->dest)[trial->size] == 0;
}

static bool check_put(const Trial* trial) {
  return trial->me != trial->target || arrived(trial, 0);
}

static bool check_get(const Trial* trial) {
  return trial->me != 0 || arrived(trial, trial->target);
}

static void p_stream(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (size_t i = t.done; i < (size_t)(t.done + count); i++) {
    shmem_long_p((long*)t.dest + i % STREAM_WORDS, (long)(i % STREAM_WORDS) + 1, t.target);
  }
  shmem_quiet();
}

static bool check_p_stream(const Trial* trial) {
  if (trial->me != trial->target) return true;
  for (long i = 0; i < STREAM_WORDS && i < trial->done; i++) {
    if (((const long*)trial->dest)[i] != i + 1) return false;
  }
  return true;
}

static bool has_context;
static shmem_ctx_t context;

static shmem_ctx_t private_context(void) {
  if (!has_context && shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) != 0)
    die("cannot create a context");
  has_context = true;
  return context;
}

// In some libraries a context slows the rows that do not use it.
void release_context(void) {
  if (has_context) shmem_ctx_destroy(context);
  has_context = false;
}

static void ctx_put_latency(Trial* trial, long count) {
  const Trial t = *trial;
  shmem_ctx_t ctx = private_context();
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) {
    shmem_ctx_putmem(ctx, t.dest, t.source, t.size, t.target);
    shmem_ctx_quiet(ctx);
  }
}

static void ctx_get_latency(Trial* trial, long count) {
  const Trial t = *trial;
  shmem_ctx_t ctx = private_context();
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) shmem_ctx_getmem(ctx, t.dest, t.source, t.size, t.target);
}

static void ctx_p_stream(Trial* trial, long count) {
  const Trial t = *trial;
  shmem_ctx_t ctx = private_context();
  if (t.me != 0) return;
  for (size_t i = t.done; i < (size_t)(t.done + count); i++) {
    shmem_ctx_long_p(ctx, (long*)t.dest + i % STREAM_WORDS, (long)(i % STREAM_WORDS) + 1, t.target);
  }
  shmem_ctx_quiet(ctx);
}

static void ping_pong(Trial* trial, long count) {
  const Trial t = *trial;
  for (long turn = t.done + 1; turn <= t.done + count; turn++) {
    if (t.me == 0) {
      shmem_long_p(t.dest, turn, t.target);
      shmem_long_wait_until(t.dest, SHMEM_CMP_EQ, turn);
    } else if (t.me == t.target) {
      shmem_long_wait_until(t.dest, SHMEM_CMP_EQ, turn);
      shmem_long_p(t.dest, turn, 0);
    }
  }
}

bool check_ping_pong(const Trial* trial) {
  return (trial->me != 0 && trial->me != trial->target) || *(long*)trial->dest == trial->done;
}

// The target stays out of the library until it is told to stop. A library that needs its target's
// help would never tell it, so it also stops at a deadline, which then shows as the latency.
void against_busy_target(void (*operations)(Trial*, long), Trial* trial, long count) {
  long* stop = (long*)trial->source + (trial->size + sizeof(long) - 1) / sizeof(long);
  const long token = -(trial->done + count);  // new for each sample, and unlike the pattern
  if (trial->me == 0) {
    operations(trial, count);
    shmem_long_p(stop, token, trial->target);
    shmem_quiet();
  } else if (trial->me == trial->target) {
    const double deadline = now() + 10 * trial->seconds;
    while (__atomic_load_n(stop, __ATOMIC_RELAXED) != token && now() < deadline) {
    }
  }
}

static void busy_put(Trial* trial, long count) { against_busy_target(put_latency, trial, count); }
static void busy_get(Trial* trial, long count) { against_busy_target(get_latency, trial, count); }

const size_t one_word[] = {sizeof(long), 0};

const Benchmark rma_benchmarks[] = {
    {"put-latency", "put and quiet", LATENCY, put_latency, check_put, 0, NULL, OUTWARD},
    {"get-latency", "blocking get", LATENCY, get_latency, check_get, 0, NULL, INWARD},
    {"put-bandwidth", "64 nonblocking puts, then quiet", BANDWIDTH, put_windows, check_put, 0, NULL,
     OUTWARD},
    {"get-bandwidth", "64 nonblocking gets, then quiet", BANDWIDTH, get_windows, check_get, 0, NULL,
     INWARD},
    {"put-rate", "a stream of puts, then quiet", RATE, put_stream, check_put, 0, NULL, OUTWARD},
    {"get-rate", "64 nonblocking gets, then quiet", RATE, get_windows, check_get, 0, NULL, INWARD},
    {"p-rate", "a stream of shmem_long_p, then quiet", RATE, p_stream, check_p_stream, 0, one_word,
     OUTWARD},
    {"ctx-put-latency", "put and quiet on a private context", LATENCY, ctx_put_latency, check_put,
     0, NULL, OUTWARD},
    {"ctx-get-latency", "blocking get on a private context", LATENCY, ctx_get_latency, check_get, 0,
     NULL, INWARD},
    {"ctx-p-rate", "p-rate on a private context", RATE, ctx_p_stream, check_p_stream, 0, one_word,
     HOST_ONLY},
    {"ping-pong", "round trip of shmem_long_p and wait", LATENCY, ping_pong, check_ping_pong, 0,
     one_word, HOST_ONLY},
    {"busy-put", "put and quiet while the target computes", LATENCY, busy_put, check_put, 0, NULL,
     HOST_ONLY},
    {"busy-get", "get while the target computes", LATENCY, busy_get, check_get, 0, NULL, HOST_ONLY},
    {0},
};
