/* Jobs that outlive their first or their last PE. */
#include <fcntl.h>
#include <sys/resource.h>

#include "failure.h"

static size_t block_size;
static int me, victim, witness;
static long victim_process;
static long total, one = 1, sum, lock;
static char* block;
static char* buffer;
static shmem_ctx_t context;
static shmem_ctx_t backward; /* of a team that numbers the PEs from the last */
static shmem_team_t survivors;

static void start(int doomed, bool opts_in) {
  me = shmem_my_pe();
  const int pes = shmem_n_pes();
  block_size = bulk_size();
  victim = doomed;
  witness = victim == 0 ? 1 : 0;
  shmem_team_t reversed;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, witness, 1, pes - 1, NULL, 0, &survivors) == 0);
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, NULL, 0, &reversed) == 0);
  const long options = opts_in ? SHMEMX_CTX_RETURN_ERRORS : 0;
  CHECK(shmem_ctx_create(options, &context) == 0);
  CHECK(shmem_team_create_ctx(reversed, options, &backward) == 0);
  block = shmem_malloc(block_size);
  buffer = malloc(block_size);
  CHECK(buffer != NULL && shmemx_buffer_register(buffer, block_size, 0) == 0);
  memset(block, me + 1, block_size);
  victim_process = getpid();
  shmem_barrier_all();
  if (me != victim) victim_process = shmem_ctx_long_g(context, &victim_process, victim);
  CHECK(shmemx_query_failed_pes(NULL, 0) == 0);
  announce();
  /* The others may still be in here when the victim is through and dead. */
  shmem_team_sync(SHMEM_TEAM_WORLD);
}

static void await_the_news(void) {
  while (!has_failed(victim)) usleep(2000);
}

static void expect_failure(shmem_ctx_t used, int pe) {
  int culprit = -1;
  CHECK(shmemx_ctx_take_error(used, &culprit) == SHMEMX_ERR_PE_FAILED && culprit == pe);
  CHECK(shmemx_ctx_take_error(used, NULL) == 0);
}

static void signal_victim(int signal_number) {
  CHECK(kill((pid_t)victim_process, signal_number) == 0);
}

/* kill() returns before the process has stopped. */
static void stop_victim(void) {
  signal_victim(SIGSTOP);
  char path[64];
  snprintf(path, sizeof path, "/proc/%ld/stat", victim_process);
  for (char line[256] = ""; strstr(line, ") T ") == NULL; usleep(20000)) {
    const int file = open(path, O_RDONLY);
    CHECK(file >= 0 && read(file, line, sizeof line - 1) > 0 && close(file) == 0);
  }
}

/* The get needs the victim's CPU, so it is under way when the victim dies or the deadline passes.
 */
static void lose_a_get(bool kills) {
  stop_victim();
  if (!kills) shmemx_ctx_set_deadline(context, (double)number(word(2)));
  shmem_ctx_getmem_nbi(context, buffer, block, block_size, victim);
  if (kills) signal_victim(SIGKILL);
  shmem_ctx_quiet(context);
  expect_failure(context, victim);
  CHECK(live_keys() == 0);
  shmemx_ctx_set_deadline(context, 0);

  memset(buffer, 0x77, block_size);
  if (!kills) signal_victim(SIGCONT);
  while (kill((pid_t)victim_process, 0) == 0) usleep(10000);
  for (size_t i = 0; i < block_size; ++i) CHECK(buffer[i] == 0x77);
}

static void check_the_victim_is_gone(void) {
  int failed[2] = {-1, -1};
  CHECK(shmemx_query_failed_pes(failed, 2) == 1 && failed[0] == victim && failed[1] == -1);
  shmem_ctx_putmem(context, block, buffer, block_size, victim);
  shmem_ctx_quiet(context);
  expect_failure(context, victim);
  shmem_ctx_getmem(context, buffer, block, block_size, victim);
  expect_failure(context, victim);
  CHECK(shmem_ctx_long_atomic_fetch_add(context, &one, 1, victim) == 0);
  CHECK(shmemx_ctx_take_error(backward, NULL) == 0);
  expect_failure(context, victim);
  const int from_the_last = shmem_n_pes() - 1 - victim;
  shmem_ctx_long_g(backward, &one, from_the_last);
  expect_failure(backward, from_the_last);

  CHECK(shmem_team_sync(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED);
  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &one, 1) == SHMEMX_ERR_PE_FAILED);
  CHECK(shmem_long_broadcast(SHMEM_TEAM_WORLD, &sum, &one, 1, 0) == SHMEMX_ERR_PE_FAILED);
  shmemx_req_h request;
  CHECK(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request) == 0);
  CHECK(shmemx_req_wait(&request) == SHMEMX_ERR_PE_FAILED && request == SHMEMX_REQ_INVALID);
  shmem_team_t child;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &child) != 0);
}

static void check_the_rest_works(int grant) {
  const int count = shmem_team_n_pes(survivors);
  for (int pe = witness; pe < witness + count; ++pe) {
    shmem_ctx_getmem(context, buffer, block, block_size, pe);
    CHECK(buffer[0] == pe + 1 && buffer[block_size - 1] == pe + 1);
    shmem_long_atomic_inc(&total, pe);
  }
  shmem_quiet();
  CHECK(shmemx_ctx_take_error(context, NULL) == 0 && shmemx_query_grant(buffer) == grant);
  CHECK(shmem_team_sync(survivors) == 0);
  CHECK(shmem_long_sum_reduce(survivors, &sum, &total, 1) == 0 && sum == (long)count * count);
  CHECK(live_keys() == 0);
}

/* survive HOW VICTIM [DEADLINE]. With "news", "collective" and "idle" the test strikes. With
 * "uplink" it cuts the victim's RDMA, which then calls on a peer. */
static void survive(const char* unused) {
  (void)unused;
  shmem_init();
  shmem_init(); /* as a library that the program uses would */
  start((int)number(word(1)), true);
  const int grant = shmemx_query_grant(buffer);
  if (me == victim) hold();
  if (me == victim && given(0, "uplink")) shmem_ctx_long_g(context, &one, witness);
  CHECK(me != victim);
  if (given(0, "collective")) {
    /* The first is under way when the victim dies, and the sync waits behind it. */
    shmemx_req_h request;
    unsigned char* const middle = (unsigned char*)block + 64;
    shmemx_uchar_max_reduce_nb(SHMEM_TEAM_WORLD, middle, middle, block_size - 128, &request);
    CHECK(shmem_team_sync(SHMEM_TEAM_WORLD) == SHMEMX_ERR_PE_FAILED);
    CHECK(shmemx_req_test(&request) == SHMEMX_ERR_PE_FAILED);
  }
  if (me == witness) {
    if (given(0, "idle")) shmemx_ctx_set_deadline(context, (double)number(word(2)));
    if (given(0, "midway") || given(0, "deadline")) lose_a_get(given(0, "midway"));
    if (given(0, "cut_off")) shmemx_pe_cut_off(victim);
  }
  await_the_news();
  shmemx_ctx_set_deadline(context, 0);
  check_the_victim_is_gone();
  check_the_rest_works(grant);
  CHECK(shmemx_buffer_release(buffer) == 0);
  free(buffer);
  shmem_finalize();
  shmem_finalize();
  printf("PE %d survived\n", me);
}

/* overreach WHAT: PE 0 does what cannot be done without the last PE, which dies. */
static void overreach(const char* unused) {
  (void)unused;
  shmem_init();
  const int last = shmem_n_pes() - 1;
  if (shmem_my_pe() == last) shmem_set_lock(&lock);
  start(last, shmem_my_pe() != 0 || !given(0, "unasked"));
  if (me == victim) raise(SIGKILL);
  if (me != 0 || given(0, "unasked")) hold();
  await_the_news();
  if (given(0, "barrier")) shmem_barrier_all();
  if (given(0, "malloc")) shmem_malloc(8);
  if (given(0, "lock")) shmem_set_lock(&lock);
  if (given(0, "test_lock")) shmem_test_lock(&lock);
  if (given(0, "get")) shmem_long_g(&one, victim);
  CHECK(!"the call returned without the victim");
}

/* starve, on 8 PEs: PE 0 has no descriptor left when it first calls a PE, which is not at fault. */
static void starve(const char* unused) {
  (void)unused;
  shmem_init();
  CHECK(shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &context) == 0);
  shmem_team_sync(SHMEM_TEAM_WORLD);
  announce();
  if (shmem_my_pe() == 0) {
    const struct rlimit limit = {3, 3};
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    shmem_ctx_long_g(context, &one, 3);
  }
  hold();
  while (!has_failed(0)) usleep(2000);
  CHECK(shmemx_query_failed_pes(NULL, 0) == 1);
  const int pe = shmem_my_pe();
  shmem_finalize();
  printf("PE %d survived\n", pe);
}

const struct scenario survival_scenarios[] = {
    {"survive", survive}, {"overreach", overreach}, {"starve", starve}, {NULL, NULL}};
