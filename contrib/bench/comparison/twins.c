// Natural OpenSHMEM loops, each beside the twin that a careful MPI programmer writes. The two take
// turns in one job, every PE works in both, and both check their answers. It prints transom-bench's
// CSV, with "mpi" as the twin's memory. Arguments name the rows to run; with none, all run.
#include <mpi.h>
#include <shmem.h>
#include <shmemx.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1 << 16, OPERATIONS = 1 << 18, TURNS = 15, MOST_PES = 64 };
enum { COLUMN = 1024, STRIDE = WORDS / COLUMN, NOTE_WORDS = 8, STEPS = 100 };

static int me, pes, next, previous;
static long* table;  // symmetric

// Operation i goes to word places[i] of PE owners[i].
static int owners[OPERATIONS];
static long places[OPERATIONS];
static long results[OPERATIONS];

static long word_of(int pe, long place) { return (long)pe * WORDS + place + 1; }

static void fill_table(void) {
  for (long i = 0; i < WORDS; i++) table[i] = word_of(me, i);
  memset(results, 0, sizeof results);
}

// Bucketing by hand.

typedef struct {
  int counts[MOST_PES];
  int starts[MOST_PES];
  int total;
} Buckets;

static Buckets out, in;
static long outgoing[OPERATIONS];
static long incoming[2 * OPERATIONS];  // random targets spread far more evenly than that
static int positions[OPERATIONS];

static void add_up(Buckets* buckets) {
  buckets->total = 0;
  for (int pe = 0; pe < pes; pe++) {
    buckets->starts[pe] = buckets->total;
    buckets->total += buckets->counts[pe];
  }
}

static void exchange_places(bool keep_positions) {
  int ends[MOST_PES];
  memset(out.counts, 0, sizeof out.counts);
  for (long i = 0; i < OPERATIONS; i++) out.counts[owners[i]]++;
  add_up(&out);
  memcpy(ends, out.starts, sizeof ends);
  for (long i = 0; i < OPERATIONS; i++) {
    const int position = ends[owners[i]]++;
    outgoing[position] = places[i];
    if (keep_positions) positions[i] = position;
  }
  MPI_Alltoall(out.counts, 1, MPI_INT, in.counts, 1, MPI_INT, MPI_COMM_WORLD);
  add_up(&in);
  MPI_Alltoallv(outgoing, out.counts, out.starts, MPI_LONG, incoming, in.counts, in.starts,
                MPI_LONG, MPI_COMM_WORLD);
}

// Updates at random places.

static void add(void) {
  for (long i = 0; i < OPERATIONS; i++) shmem_long_atomic_add(&table[places[i]], 1, owners[i]);
  shmem_barrier_all();
}

static void add_mpi(void) {
  exchange_places(false);
  for (int i = 0; i < in.total; i++) table[incoming[i]]++;
}

static shmemx_queue_t queue;

static void count_items(const void* items, size_t count, int from_pe, void* counters) {
  (void)from_pe;
  for (size_t i = 0; i < count; i++) ((long*)counters)[((const long*)items)[i]]++;
}

static void push(void) {
  for (long i = 0; i < OPERATIONS; i++) shmemx_queue_push(queue, &places[i], owners[i]);
  shmemx_queue_drain(queue);
}

static bool all_were_added(void) {
  exchange_places(false);
  for (int i = 0; i < in.total; i++) table[incoming[i]]--;
  for (long i = 0; i < WORDS; i++) {
    if (table[i] != word_of(me, i)) return false;
  }
  return true;
}

static void put(void) {
  for (long i = 0; i < OPERATIONS; i++) shmem_long_p(&table[places[i]], -places[i], owners[i]);
  shmem_barrier_all();
}

static void put_mpi(void) {
  exchange_places(false);
  for (int i = 0; i < in.total; i++) table[incoming[i]] = -incoming[i];
}

static bool all_were_put(void) {
  exchange_places(false);
  for (int i = 0; i < in.total; i++) {
    if (table[incoming[i]] != -incoming[i]) return false;
  }
  return true;
}

static void get(void) {
  for (long i = 0; i < OPERATIONS; i++) {
    shmem_long_get_nbi(&results[i], &table[places[i]], 1, owners[i]);
  }
  shmem_quiet();
}

static void get_mpi(void) {
  exchange_places(true);
  for (int i = 0; i < in.total; i++) incoming[i] = table[incoming[i]];
  MPI_Alltoallv(incoming, in.counts, in.starts, MPI_LONG, outgoing, out.counts, out.starts,
                MPI_LONG, MPI_COMM_WORLD);
  for (long i = 0; i < OPERATIONS; i++) results[i] = outgoing[positions[i]];
}

static bool all_were_got(void) {
  for (long i = 0; i < OPERATIONS; i++) {
    if (results[i] != word_of(owners[i], places[i])) return false;
  }
  return true;
}

// The table as a matrix. Column 1 of each PE gets column 0 of the PE before it.

static MPI_Datatype column;

static void put_column(void) {
  for (int step = 0; step < STEPS; step++) {
    shmem_long_iput(table + 1, table, STRIDE, STRIDE, COLUMN, next);
    shmem_quiet();
  }
}

static void get_column(void) {
  for (int step = 0; step < STEPS; step++) {
    shmem_long_iget(table + 1, table, STRIDE, STRIDE, COLUMN, previous);
  }
}

static void exchange_columns(void) {
  MPI_Sendrecv(table, 1, column, next, 0, table + 1, 1, column, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void column_mpi(void) {
  for (int step = 0; step < STEPS; step++) exchange_columns();
}

// As after a quiet, each PE then knows that its column has arrived.
static void acknowledged_column_mpi(void) {
  for (int step = 0; step < STEPS; step++) {
    exchange_columns();
    MPI_Sendrecv(NULL, 0, MPI_BYTE, previous, 1, NULL, 0, MPI_BYTE, next, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

static bool column_arrived(void) {
  for (long i = 0; i < WORDS; i += STRIDE) {
    if (table[i + 1] != word_of(previous, i)) return false;
  }
  return true;
}

// Each PE sends 64 bytes to the next, and waits for those of the one before.

static long* const note = results;
static long step_count;
static long flag;

static void notify(void) {
  for (int step = 0; step < STEPS; step++) {
    shmem_long_put(table + STRIDE, table, NOTE_WORDS, next);
    shmem_fence();
    shmem_long_p(&flag, ++step_count, next);
    shmem_long_wait_until(&flag, SHMEM_CMP_GE, step_count);
  }
  memcpy(note, table + STRIDE, sizeof(long[NOTE_WORDS]));
}

static void notify_mpi(void) {
  for (int step = 0; step < STEPS; step++) {
    MPI_Sendrecv(table, NOTE_WORDS, MPI_LONG, next, 0, note, NOTE_WORDS, MPI_LONG, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static bool note_arrived(void) { return note[NOTE_WORDS - 1] == word_of(previous, NOTE_WORDS - 1); }

// A token goes round the PEs. Those of OpenSHMEM wait for it with plain loads.

static void spin(void) {
  for (int step = 0; step < STEPS; step++) {
    ++step_count;
    if (me == 0) shmem_long_p(&flag, step_count, next);
    while (*(volatile long*)&flag < step_count) continue;
    if (me != 0) shmem_long_p(&flag, step_count, next);
  }
  note[0] = flag;
}

static void spin_mpi(void) {
  for (int step = 0; step < STEPS; step++) {
    ++step_count;
    if (me == 0) MPI_Send(&step_count, 1, MPI_LONG, next, 0, MPI_COMM_WORLD);
    MPI_Recv(note, 1, MPI_LONG, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me != 0) MPI_Send(note, 1, MPI_LONG, next, 0, MPI_COMM_WORLD);
  }
}

static bool token_arrived(void) { return note[0] == step_count; }

typedef struct {
  const char* name;
  void (*run[2])(void);  // with OpenSHMEM, and with MPI
  bool (*check)(void);
  long count;
} Row;

static const Row rows[] = {
    {"add", {add, add_mpi}, all_were_added, OPERATIONS},
    {"get", {get, get_mpi}, all_were_got, OPERATIONS},
    {"p", {put, put_mpi}, all_were_put, OPERATIONS},
    {"queue", {push, add_mpi}, all_were_added, OPERATIONS},
    {"iput", {put_column, column_mpi}, column_arrived, STEPS},
    {"iput-ack", {put_column, acknowledged_column_mpi}, column_arrived, STEPS},
    {"iget", {get_column, column_mpi}, column_arrived, STEPS},
    {"notify", {notify, notify_mpi}, note_arrived, STEPS},
    {"spin", {spin, spin_mpi}, token_arrived, STEPS},
};

static void measure(const Row* row) {
  for (int turn = 0; turn < 2 * TURNS; turn++) {
    const bool mpi = turn % 2 == 1;
    fill_table();
    shmem_barrier_all();
    double seconds = -MPI_Wtime();
    row->run[mpi]();
    seconds += MPI_Wtime();
    shmem_barrier_all();
    if (!row->check()) {
      fprintf(stderr, "twins: %s gave wrong data with %s\n", row->name, mpi ? "MPI" : "OpenSHMEM");
      shmem_global_exit(EXIT_FAILURE);
    }
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (me == 0 && turn >= 2) {  // the first turns connect, and fault pages in
      printf("%s,%s,8,%g\n", row->name, mpi ? "mpi" : "heap", 1e6 * seconds / (double)row->count);
    }
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  me = shmem_my_pe();
  pes = shmem_n_pes();
  next = (me + 1) % pes;
  previous = (me + pes - 1) % pes;
  if (pes > MOST_PES) {
    fprintf(stderr, "twins: the job has %d PEs; use at most %d\n", pes, MOST_PES);
    shmem_global_exit(EXIT_FAILURE);
  }
  table = shmem_malloc(sizeof(long[WORDS]));
  shmemx_queue_create(SHMEM_TEAM_WORLD, sizeof(long), count_items, table, &queue);
  MPI_Type_vector(COLUMN, 1, STRIDE, MPI_LONG, &column);
  MPI_Type_commit(&column);
  uint64_t state = (uint64_t)me + 1;
  for (long i = 0; i < OPERATIONS; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    owners[i] = (int)((state >> 48) * (uint64_t)pes >> 16);
    places[i] = (long)(state >> 32) % WORDS;
  }

  if (me == 0) puts("benchmark,memory,size,latency_us");
  for (const Row* row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
    bool wanted = argc == 1;
    for (int i = 1; i < argc; i++) wanted |= strcmp(argv[i], row->name) == 0;
    if (wanted) measure(row);
  }
  shmemx_queue_destroy(queue);
  shmem_finalize();
  MPI_Finalize();
}
