// A key-value store that outlives a PE. Each key has one writer and a copy on two PEs. A write goes
// to both copies, and a read takes the first that answers. Halfway, the last PE is killed.
//
// The launcher must leave the survivors running. This is for Open MPI 4; docs/faults.md has the
// rest:
//
//   oshcc key_value.c -o key_value
//   export OMPI_MCA_orte_allowed_exit_without_sync=1 OMPI_MCA_orte_abort_on_non_zero_status=0
//   oshrun -n 4 sh -c './key_value; exit'
#include <shmemx.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

enum { KEYS = 64, COPIES = 2, VERSIONS = 20, MOST_PES = 64 };

static long store[KEYS];
static int finished[MOST_PES];
static shmem_ctx_t context;

static int home(int key, int copy) { return (key + copy) % shmem_n_pes(); }
static int writer(int key) { return key / COPIES % shmem_n_pes(); }
static long value_of(int key, int version) { return 1000L * key + version; }

// It succeeds if one copy takes it.
static bool write_key(int key, long value) {
  bool stored = false;
  for (int copy = 0; copy < COPIES; copy++) {
    shmem_ctx_long_atomic_set(context, &store[key], value, home(key, copy));
    shmem_ctx_quiet(context);
    if (shmemx_ctx_take_error(context, NULL) == 0) stored = true;
  }
  return stored;
}

// -1 if every copy is lost.
static long read_key(int key) {
  for (int copy = 0; copy < COPIES; copy++) {
    const long value = shmem_ctx_long_atomic_fetch(context, &store[key], home(key, copy));
    if (shmemx_ctx_take_error(context, NULL) == 0) return value;
  }
  return -1;
}

static bool has_failed(int pe) {
  int failed[MOST_PES];
  const size_t count = shmemx_query_failed_pes(failed, MOST_PES);
  for (size_t i = 0; i < count; i++) {
    if (failed[i] == pe) return true;
  }
  return false;
}

// A barrier would end the job, and a wait for a dead PE's flag would never return.
static void meet_the_living(void) {
  for (int pe = 0; pe < shmem_n_pes(); pe++) {
    shmem_ctx_int_atomic_set(context, &finished[shmem_my_pe()], 1, pe);
  }
  shmem_ctx_quiet(context);
  shmemx_ctx_take_error(context, NULL);  // the dead need not know
  for (int pe = 0; pe < shmem_n_pes(); pe++) {
    while (!shmem_int_test(&finished[pe], SHMEM_CMP_EQ, 1) && !has_failed(pe)) continue;
  }
}

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int doomed = shmem_n_pes() - 1;
  if (doomed < 1 || doomed >= MOST_PES ||
      shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &context) != 0) {
    fprintf(stderr, "this needs 2 to %d PEs, and a context\n", MOST_PES);
    shmem_global_exit(2);
  }
  shmemx_ctx_set_deadline(context, 10);
  shmem_team_sync(SHMEM_TEAM_WORLD);  // from here on, every PE outlives the others

  int wrong = 0;
  for (int version = 1; version <= VERSIONS; version++) {
    for (int key = 0; key < KEYS; key++) {
      if (writer(key) != me) continue;
      const long value = value_of(key, version);
      if (!write_key(key, value) || read_key(key) != value) wrong++;
    }
    if (me == doomed && version == VERSIONS / 2) raise(SIGKILL);
  }
  meet_the_living();

  // Nothing is lost, not even what the dead PE wrote.
  for (int key = 0; key < KEYS; key++) {
    if (read_key(key) != value_of(key, writer(key) == doomed ? VERSIONS / 2 : VERSIONS)) wrong++;
  }
  printf("PE %d read %d keys, %d wrong, with %zu PE lost\n", me, KEYS, wrong,
         shmemx_query_failed_pes(NULL, 0));
  shmem_finalize();
  return wrong != 0;
}
