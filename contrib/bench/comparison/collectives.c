// Times collectives in back-to-back calls, and checks their results. Built with mpicc it times
// MPI's. With oshcc and -DWITH_SHMEM, the team's and the active set's take turns with those in one
// job.
//
//   collectives SIZE,... ROW...
//
// A size is the bytes that each PE gives, or in an alltoall gives to each PE. It prints
// transom-bench's CSV, with the form of the call in place of the memory.
#include <errno.h>
#include <mpi.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { TURNS = 5, MOST_PES = 64, STRIDE = 2, LOCK_TURNS = 100 };
static const double sample_seconds = 0.003;

static int me, pes;
static int count;  // of longs
static long *source, *dest, *packed;
static MPI_Comm world;

static void barrier_mpi(void) { MPI_Barrier(world); }
static void broadcast_mpi(void) { MPI_Bcast(me == 0 ? source : dest, count, MPI_LONG, 0, world); }
static void copying_broadcast_mpi(void) {
  broadcast_mpi();
  if (me == 0) memcpy(dest, source, count * sizeof(long));
}
static void reduce_mpi(void) { MPI_Allreduce(source, dest, count, MPI_LONG, MPI_SUM, world); }
static void fcollect_mpi(void) {
  MPI_Allgather(source, count, MPI_LONG, dest, count, MPI_LONG, world);
}
static void alltoall_mpi(void) {
  MPI_Alltoall(source, count, MPI_LONG, dest, count, MPI_LONG, world);
}
static void inscan_mpi(void) { MPI_Scan(source, dest, count, MPI_LONG, MPI_SUM, world); }

// MPI leaves the first rank's result undefined.
static void exscan_mpi(void) {
  MPI_Exscan(source, dest, count, MPI_LONG, MPI_SUM, world);
  if (me == 0) memset(dest, 0, count * sizeof(long));
}

static void collect_mpi(void) {
  int counts[MOST_PES];
  int starts[MOST_PES] = {0};
  MPI_Allgather(&count, 1, MPI_INT, counts, 1, MPI_INT, world);
  for (int pe = 1; pe < pes; pe++) starts[pe] = starts[pe - 1] + counts[pe - 1];
  MPI_Allgatherv(source, count, MPI_LONG, dest, counts, starts, MPI_LONG, world);
}

// Packing by hand is faster than a datatype.
static void alltoalls_mpi(void) {
  const long all = (long)count * pes;
  for (long i = 0; i < all; i++) packed[i] = source[STRIDE * i];
  MPI_Alltoall(packed, count, MPI_LONG, packed + all, count, MPI_LONG, world);
  for (long i = 0; i < all; i++) dest[STRIDE * i] = packed[all + i];
}

static MPI_Request mpi_request;
static void start_mpi(void) {
  MPI_Iallreduce(source, dest, count, MPI_LONG, MPI_SUM, world, &mpi_request);
}
static void wait_mpi(void) { MPI_Wait(&mpi_request, MPI_STATUS_IGNORE); }

static void nonblocking_mpi(void) {
  start_mpi();
  wait_mpi();
}

#ifdef WITH_SHMEM
#include <shmemx.h>

static long sync_words[SHMEM_SYNC_SIZE];
#define TEAM SHMEM_TEAM_WORLD, dest, source
#define SET 0, 0, pes, sync_words

static void barrier_set(void) { shmem_barrier(SET); }
static void broadcast_team(void) { shmem_long_broadcast(TEAM, count, 0); }
static void broadcast_set(void) { shmem_broadcast64(dest, source, count, 0, SET); }
static void reduce_team(void) { shmem_long_sum_reduce(TEAM, count); }
static void reduce_set(void) {
  shmem_long_sum_to_all(dest, source, count, 0, 0, pes, packed, sync_words);
}
static void collect_team(void) { shmem_long_collect(TEAM, count); }
static void collect_set(void) { shmem_collect64(dest, source, count, SET); }
static void fcollect_team(void) { shmem_long_fcollect(TEAM, count); }
static void fcollect_set(void) { shmem_fcollect64(dest, source, count, SET); }
static void alltoall_team(void) { shmem_long_alltoall(TEAM, count); }
static void alltoall_set(void) { shmem_alltoall64(dest, source, count, SET); }
static void alltoalls_team(void) { shmem_long_alltoalls(TEAM, STRIDE, STRIDE, count); }
static void alltoalls_set(void) { shmem_alltoalls64(dest, source, STRIDE, STRIDE, count, SET); }
static void inscan_team(void) { shmem_long_sum_inscan(TEAM, count); }
static void exscan_team(void) { shmem_long_sum_exscan(TEAM, count); }

// The barrier keeps a PE that is done from computing while the others still need its answers.
static void count_under_lock(void) {
  static long lock, counter;
  for (int turn = 0; turn < LOCK_TURNS; turn++) {
    shmem_set_lock(&lock);
    shmem_long_p(&counter, shmem_long_g(&counter, 0) + 1, 0);
    shmem_clear_lock(&lock);
  }
  shmem_barrier_all();
}

static shmemx_req_h request;
static void start_team(void) { shmemx_long_sum_reduce_nb(TEAM, count, &request); }
static void wait_team(void) { shmemx_req_wait(&request); }
static void nonblocking_team(void) {
  start_team();
  wait_team();
}

static int checked(int result) {
  if (result >= 0 || errno == EAGAIN) return result < 0 ? 0 : result;
  perror("collectives: the bare socket");
  return MPI_Abort(world, EXIT_FAILURE);
}

// Between the two PEs of a job.
static int connect_pair(void) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t length = sizeof address;
  int end = checked(socket(AF_INET, SOCK_STREAM, 0));
  if (me == 0) {
    char name[256] = "";
    checked(listen(end, 1));
    checked(getsockname(end, (struct sockaddr*)&address, &length));
    checked(gethostname(name, sizeof name - 1));
    const struct hostent* host = gethostbyname(name);
    if (host != NULL) memcpy(&address.sin_addr, host->h_addr_list[0], sizeof address.sin_addr);
  }
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, world);
  if (me == 0) end = checked(accept(end, NULL, NULL));
  if (me == 1) checked(connect(end, (struct sockaddr*)&address, length));
  checked(setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  return end;
}

// The floor: it polls, and never sleeps.
static void use_socket(bool sends, bool receives) {
  static int end = -1;
  if (end < 0) end = connect_pair();
  const size_t size = count * sizeof(long);
  for (size_t sent = sends ? 0 : size, got = receives ? 0 : size; sent < size || got < size;) {
    if (sent < size)
      sent += checked((int)send(end, (char*)source + sent, size - sent, MSG_DONTWAIT));
    if (got < size) got += checked((int)recv(end, (char*)dest + got, size - got, MSG_DONTWAIT));
  }
}
static void one_way(void) { use_socket(me == 0, me == 1); }
static void both_ways(void) { use_socket(true, true); }

#define OURS(function) function
static long* allocate(size_t size) { return shmem_malloc(size); }
#else
#define OURS(function) NULL
static long* allocate(size_t size) { return aligned_alloc(4096, size); }
#endif

// Each check looks at the last element that the call writes.

static long word_of(int pe, long index) { return 1000 * index + pe + 1; }
static long sum_below(int pe) { return pe * word_of(0, count - 1) + pe * (pe - 1) / 2; }
static long last_of_all(void) { return (long)count * pes - 1; }
static long last_of_mine(void) { return (long)count * (me + 1) - 1; }

static bool has_broadcast(void) { return me == 0 || dest[count - 1] == word_of(0, count - 1); }
static bool has_others(void) { return dest[count - 1] == word_of(1 - me, count - 1); }
static bool has_sum(void) { return dest[count - 1] == sum_below(pes); }
static bool has_inscan(void) { return dest[count - 1] == sum_below(me + 1); }
static bool has_exscan(void) { return dest[count - 1] == sum_below(me); }
static bool has_all(void) { return dest[last_of_all()] == word_of(pes - 1, count - 1); }
static bool has_blocks(void) { return dest[last_of_all()] == word_of(pes - 1, last_of_mine()); }
static bool has_strided(void) {
  return dest[STRIDE * last_of_all()] == word_of(pes - 1, STRIDE * last_of_mine());
}

enum { FORMS = 3 };
static const char* const form_names[FORMS] = {"mpi", "team", "set"};

typedef struct {
  const char* name;
  void (*run[FORMS])(void);
  bool (*check)(void);  // NULL: it has no size
} Row;

static const Row rows[] = {
    {"barrier", {barrier_mpi, OURS(shmem_barrier_all), OURS(barrier_set)}, NULL},
    {"broadcast", {broadcast_mpi, OURS(broadcast_team), OURS(broadcast_set)}, has_broadcast},
    {"broadcast_copy", {copying_broadcast_mpi, OURS(broadcast_team), NULL}, has_broadcast},
    {"reduce", {reduce_mpi, OURS(reduce_team), OURS(reduce_set)}, has_sum},
    {"collect", {collect_mpi, OURS(collect_team), OURS(collect_set)}, has_all},
    {"fcollect", {fcollect_mpi, OURS(fcollect_team), OURS(fcollect_set)}, has_all},
    {"alltoall", {alltoall_mpi, OURS(alltoall_team), OURS(alltoall_set)}, has_blocks},
    {"alltoalls", {alltoalls_mpi, OURS(alltoalls_team), OURS(alltoalls_set)}, has_strided},
    {"inscan", {inscan_mpi, OURS(inscan_team), NULL}, has_inscan},
    {"exscan", {exscan_mpi, OURS(exscan_team), NULL}, has_exscan},
    {"socket_one_way", {NULL, OURS(one_way), NULL}, has_broadcast},
    {"socket_both_ways", {NULL, OURS(both_ways), NULL}, has_others},
    {"lock", {NULL, OURS(count_under_lock), NULL}, NULL},
    {"reduce_nb", {nonblocking_mpi, OURS(nonblocking_team), NULL}, has_sum},
};

static double slowest(double seconds) {
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, world);
  return seconds;
}

// The time of one call on the slowest PE.
static double time_calls(void (*run)(void), long calls) {
  MPI_Barrier(world);
  const double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) run();
  return slowest(MPI_Wtime() - start) / (double)calls;
}

static void print_sample(const char* row, int form, double seconds) {
  if (me == 0) printf("%s,%s,%zu,%g\n", row, form_names[form], count * sizeof(long), 1e6 * seconds);
}

static void clear_results(void) {
  dest[count - 1] = dest[last_of_all()] = dest[STRIDE * last_of_all()] = 0;
  MPI_Barrier(world);
}

static void require(bool (*check)(void), const char* row, int form) {
  if (check == NULL || check()) return;
  fprintf(stderr, "collectives: %s gave wrong data in the form '%s'\n", row, form_names[form]);
  MPI_Abort(world, EXIT_FAILURE);
}

static void measure(const Row* row) {
  long calls[FORMS] = {0};
  for (int form = 0; form < FORMS; form++) {
    if (row->run[form] == NULL) continue;
    clear_results();
    row->run[form]();  // the first call connects, and faults pages in
    require(row->check, row->name, form);
    time_calls(row->run[form], 2);
    for (calls[form] = 1;; calls[form] *= 4) {
      const double each = time_calls(row->run[form], calls[form]);
      if (each * (double)calls[form] < sample_seconds / 4) continue;
      calls[form] = (long)(sample_seconds / each) + 1;
      break;
    }
  }
  for (int turn = 0; turn < TURNS * FORMS; turn++) {
    const int form = turn % FORMS;
    if (row->run[form] == NULL) continue;
    time_calls(row->run[form], calls[form] / 4 + 1);  // the other library has had the caches
    print_sample(row->name, form, time_calls(row->run[form], calls[form]));
  }
}

// The time in the wait, after every PE has slept for twice a blocking reduction's time.
static void measure_overlap(void) {
  void (*const steps[][3])(void) = {{reduce_mpi, start_mpi, wait_mpi},
                                    {OURS(reduce_team), OURS(start_team), OURS(wait_team)}};
  for (int form = 0; form < 2 && steps[form][0] != NULL; form++) {
    time_calls(steps[form][0], 5);
    const double blocking = time_calls(steps[form][0], 20);
    const long nanoseconds = (long)(2e9 * blocking);
    print_sample("overlap_blocking", form, blocking);
    for (int turn = 0; turn < 10 * TURNS; turn++) {
      clear_results();
      const double start = MPI_Wtime();
      steps[form][1]();
      const double started = MPI_Wtime();
      nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
      const double woken = MPI_Wtime();
      steps[form][2]();
      print_sample("overlap_wait", form, slowest(MPI_Wtime() - woken));
      print_sample("overlap_start", form, slowest(started - start));
      require(has_sum, "overlap", form);
    }
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  world = MPI_COMM_WORLD;
  MPI_Comm_rank(world, &me);
  MPI_Comm_size(world, &pes);
  if (argc < 3 || pes > MOST_PES) {
    fprintf(stderr, "usage: collectives SIZE,... ROW..., on at most %d PEs\n", MOST_PES);
    MPI_Abort(world, EXIT_FAILURE);
  }
#ifdef WITH_SHMEM
  shmem_init();
#endif
  long longest = 4096;
  for (char* next = argv[1]; *next != '\0'; next += *next != '\0') {
    const long size = strtol(next, &next, 10);
    while (longest < size) longest *= 2;
  }
  const size_t size = (size_t)longest * pes * STRIDE;
  source = allocate(size);
  dest = allocate(size);
  packed = allocate(size);
  for (size_t i = 0; i < size / sizeof(long); i++) source[i] = word_of(me, (long)i);

  if (me == 0) puts("benchmark,memory,size,latency_us");
  for (int i = 2; i < argc; i++) {
    for (char* next = argv[1]; *next != '\0'; next += *next != '\0') {
      const bool is_first = next == argv[1];
      count = (int)((strtol(next, &next, 10) + 7) / (long)sizeof(long));
      if (strcmp(argv[i], "overlap") == 0) measure_overlap();
      for (const Row* row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        if (strcmp(argv[i], row->name) == 0 && (row->check != NULL || is_first)) measure(row);
      }
    }
  }
#ifdef WITH_SHMEM
  shmem_finalize();
#endif
  MPI_Finalize();
}
