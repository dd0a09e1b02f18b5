/* shmemx_init_with_comm: `subsets SCENARIO`. Each scenario checks its own results. */
#include <dirent.h>
#include <shmemx_mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static int rank;
static int size;

static int is_running(void) {
  int answer = -1;
  shmem_query_initialized(&answer);
  return answer;
}

static void start_mpi(int level) {
  int provided = -1;
  CHECK(MPI_Init_thread(NULL, NULL, level, &provided) == MPI_SUCCESS && provided >= level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static MPI_Comm split(int color, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  CHECK(MPI_Comm_split(MPI_COMM_WORLD, color, key, &part) == MPI_SUCCESS);
  return part;
}

/* The PEs must be the world's ranks `first`, `first + stride` and so on. */
static void expect_pes(int first, int stride, int count) {
  static int global;
  const int me = shmem_my_pe();
  CHECK(shmem_n_pes() == count && first + me * stride == rank);
  int* block = shmem_malloc(sizeof *block);
  CHECK(block != NULL);
  shmem_int_p(&global, rank, (me + 1) % count);
  shmem_int_p(block, rank, (me + count - 1) % count);
  shmem_barrier_all();
  CHECK(global == first + (me + count - 1) % count * stride);
  CHECK(*block == first + (me + 1) % count * stride);
  CHECK(shmem_int_sum_reduce(SHMEM_TEAM_WORLD, block, &me, 1) == 0 &&
        *block == count * (count - 1) / 2);
  shmem_free(block);
}

/* Counts the live copies of the communicators that have this attribute. */
static int attribute = MPI_KEYVAL_INVALID;
static int copies;

static int copy(MPI_Comm comm, int key, void* state, void* value, void* copied, int* keep) {
  CHECK(comm != MPI_COMM_NULL && key == attribute && state == NULL);
  *(void**)copied = value;
  *keep = 1;
  ++copies;
  return MPI_SUCCESS;
}

static int forget(MPI_Comm comm, int key, void* value, void* state) {
  CHECK(comm != MPI_COMM_NULL && key == attribute && value == state);
  --copies;
  return MPI_SUCCESS;
}

static void run_on(MPI_Comm part, int first, int stride, int count) {
  if (part == MPI_COMM_NULL) return;
  MPI_Comm_set_attr(part, attribute, NULL);
  ++copies;
  CHECK(shmemx_init_with_comm(part) == 0);
  MPI_Comm_free(&part);
  expect_pes(first, stride, count);
  shmem_finalize();
  CHECK(!is_running() && copies == 0);
}

static void run_on_all(void) {
  shmem_init();
  expect_pes(0, 1, size);
  shmem_finalize();
}

/* On 4 ranks. MPI makes its own connections in the first round. */
static void rounds(void) {
  start_mpi(MPI_THREAD_SINGLE);
  MPI_Comm_create_keyval(copy, forget, &attribute, NULL);
  int descriptors = 0;
  for (int round = 0; round < 2; ++round) {
    run_on(split(rank, 0), rank, 1, 1);
    run_on(split(rank % 2, -rank), 2 + rank % 2, -2, 2);
    run_on(split(rank == 0 ? MPI_UNDEFINED : 0, rank), 1, 1, 3);
    run_on_all();
    run_on(split(0, -rank), 3, -1, 4);
    if (round == 0) descriptors = entries_of("/proc/self/fd");
  }
  CHECK(entries_of("/proc/self/fd") == descriptors);

  MPI_Comm half = split(rank / 2, rank);
  if (rank < 2) CHECK(shmemx_init_with_comm(half) == 0);
  MPI_Comm_free(&half);
  MPI_Finalize();
  if (rank < 2) expect_pes(0, 1, 2);
  shmem_finalize();
  run_on_all();
}

static void expect_level(int level) {
  int provided = -1;
  shmem_query_thread(&provided);
  CHECK(provided == level);
}

/* On 3 ranks. Two calls are refused. */
static void nested(void) {
  start_mpi(MPI_THREAD_MULTIPLE);
  shmem_init();
  CHECK(pshmemx_init_with_comm(MPI_COMM_WORLD) == 0);
  expect_level(SHMEM_THREAD_SERIALIZED);
  MPI_Comm reversed = split(0, -rank);
  CHECK(shmemx_init_with_comm(reversed) != 0);
  shmem_finalize();
  expect_pes(0, 1, 3);
  shmem_finalize();

  MPI_Comm pair = split(rank == 0 ? MPI_UNDEFINED : 0, rank);
  MPI_Comm congruent = split(rank == 0 ? MPI_UNDEFINED : 0, rank);
  if (rank != 0) {
    CHECK(shmemx_init_with_comm(pair) == 0);
    expect_level(SHMEM_THREAD_MULTIPLE);
    CHECK(shmemx_init_with_comm(pair) == 0 && shmemx_init_with_comm(congruent) == 0);
    shmem_init();
  }
  CHECK(shmemx_init_with_comm(MPI_COMM_WORLD) != 0);
  for (int depth = rank == 0 ? 0 : 4; depth > 0; --depth) {
    expect_pes(1, 1, 2);
    shmem_finalize();
  }
  CHECK(!is_running());
  MPI_Finalize();
}

/* On 2 ranks. Each has four calls refused. */
static void unusable(void) {
  CHECK(shmemx_init_with_comm(MPI_COMM_WORLD) != 0);
  start_mpi(MPI_THREAD_SINGLE);
  CHECK(shmemx_init_with_comm(MPI_COMM_NULL) != 0);
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &between);
  CHECK(shmemx_init_with_comm(between) != 0 && !is_running());
  CHECK(shmemx_init_with_comm(MPI_COMM_SELF) == 0);
  expect_level(SHMEM_THREAD_SERIALIZED);
  expect_pes(rank, 1, 1);
  shmem_finalize();
  MPI_Finalize();
  CHECK(shmemx_init_with_comm(MPI_COMM_WORLD) != 0 && !is_running());
}

/* Beside the ranks of outsider.c. The last PE does what `how` says. */
static void end(const char* how) {
  static int word;
  start_mpi(MPI_THREAD_SINGLE);
  CHECK(shmemx_init_with_comm(split(0, rank)) == 0);
  if (shmem_my_pe() == shmem_n_pes() - 1) {
    if (strncmp(how, "global_exit_", 12) == 0) shmem_global_exit(how[12] - '0');
    if (strcmp(how, "misuse") == 0) shmem_int_p(&word, 1, size);
    if (strcmp(how, "exit") == 0) exit(3);
    if (strcmp(how, "death") == 0) raise(SIGKILL);
  }
  shmem_barrier_all();
  CHECK(strcmp(how, "no_finalize") == 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "rounds") == 0) {
    rounds();
  } else if (strcmp(argv[1], "nested") == 0) {
    nested();
  } else if (strcmp(argv[1], "unusable") == 0) {
    unusable();
  } else {
    end(argv[1]);
  }
  return 0;
}
