/* soak OPERATIONS: the job does that many, of every kind, and no PE's resources may grow. */
#include <dirent.h>

#include "failure.h"

/* The operations of a round, not counting churn(), which comes twice in a cycle of rounds. */
enum { small_puts = 64, round_operations = small_puts + 36, cycle = 16, large = 2048 };

struct usage {
  long resident, pinned, descriptors, mappings, keys;
};

static struct symmetric {
  long small[small_puts], large[large], counter, sum, one, lock;
  uint64_t signal;
} * shared;
static long source[large];

static long kibibytes(const char* field) {
  FILE* file = fopen("/proc/self/status", "r");
  CHECK(file != NULL);
  long value = -1;
  for (char line[256]; fgets(line, sizeof line, file) != NULL;) {
    if (strncmp(line, field, strlen(field)) == 0) value = strtol(line + strlen(field), NULL, 10);
  }
  CHECK(fclose(file) == 0 && value >= 0);
  return value;
}

static struct usage measure(const char* when) {
  shmem_barrier_all();
  struct usage now = {kibibytes("RssAnon:"), kibibytes("VmPin:"), 0, 0, (long)live_keys()};
  DIR* folder = opendir("/proc/self/fd");
  FILE* maps = fopen("/proc/self/maps", "r");
  CHECK(folder != NULL && maps != NULL);
  while (readdir(folder) != NULL) ++now.descriptors;
  for (int letter; (letter = fgetc(maps)) != EOF;) now.mappings += letter == '\n';
  CHECK(closedir(folder) == 0 && fclose(maps) == 0);
  printf("PE %d %s: private %ld KiB, pinned %ld KiB, descriptors %ld, mappings %ld, keys %ld\n",
         shmem_my_pe(), when, now.resident, now.pinned, now.descriptors, now.mappings, now.keys);
  fflush(stdout);
  shmem_barrier_all();
  return now;
}

/* What makes and destroys something: a context, a heap block, a registration or a team. */
static void churn(long round, int pe) {
  long* private_block = malloc(sizeof source);
  CHECK(private_block != NULL);
  if (round % 2 == 0) CHECK(shmemx_buffer_register(private_block, sizeof source, 0) == 0);
  shmem_ctx_t context;
  CHECK(shmem_ctx_create(0, &context) == 0);
  source[large - 1] = round;
  shmem_ctx_long_put(context, shared->large, source, large, pe);
  shmem_ctx_quiet(context);
  shmem_ctx_long_get(context, private_block, shared->large, large, pe);
  CHECK(private_block[large - 1] == round);
  shmem_ctx_destroy(context);
  if (round % 2 == 0) CHECK(shmemx_buffer_release(private_block) == 0);
  free(private_block);
  shmem_free(shmem_malloc(1 + mix((uint64_t)round) % 10000));
  shmem_team_t team;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) == 0);
  shmem_team_destroy(team);
}

static void run_round(long round) {
  const int pes = shmem_n_pes();
  const int pe = (int)((shmem_my_pe() + 1 + round % (pes - 1)) % pes);
  long fetched[16];
  for (int i = 0; i < small_puts; ++i) shmem_long_p(&shared->small[i], round + i, pe);
  for (int i = 0; i < 12; ++i) shmem_long_atomic_inc(&shared->counter, pe);
  shmem_long_put_signal(shared->large, source, 100, &shared->signal, 1, SHMEM_SIGNAL_ADD, pe);
  shmem_quiet();
  for (int i = 0; i < 16; ++i) shmem_long_get_nbi(&fetched[i], &shared->small[4 * i], 1, pe);
  shmem_quiet();
  for (int i = 0; i < 16; ++i) CHECK(fetched[i] == round + 4L * i);
  CHECK(shmem_long_atomic_fetch(&shared->counter, pe) == 12 * (round + 1));
  shmem_signal_wait_until(&shared->signal, SHMEM_CMP_EQ, (uint64_t)round + 1);
  shmem_set_lock(&shared->lock);
  shmem_clear_lock(&shared->lock);
  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &shared->sum, &shared->one, 1) == 0);
  CHECK(shared->sum == pes);
  if (round % cycle < 2 || round < cycle) churn(round, pe);
}

static void soak(const char* operations) {
  shmem_init();
  shared = shmem_calloc(1, sizeof *shared);
  shared->one = 1;
  const long rounds = number(operations) / round_operations / shmem_n_pes();
  const long warm = rounds / 10 > cycle ? rounds / 10 : cycle;
  CHECK(rounds >= 2 * warm && shmem_n_pes() > 1);
  shmem_barrier_all();
  long round = 0;
  while (round < warm) run_round(round++);
  const struct usage before = measure("warm");
  while (round < rounds) run_round(round++);
  const struct usage after = measure("at the end");

  /* Buffers grow to the largest burst that they have met, and malloc keeps some of what is freed.
   */
  CHECK(after.resident <= before.resident + 1024 && after.mappings <= before.mappings + 2);
  CHECK(after.pinned == before.pinned && after.descriptors == before.descriptors);
  CHECK(after.keys == 0);
  shmem_finalize();
}

const struct scenario soak_scenarios[] = {{"soak", soak}, {NULL, NULL}};
