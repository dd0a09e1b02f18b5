/* The library as part of a process: starting again, forking, and sharing cores. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "scenario.h"

static long global = 1;

static int initialized(void) {
  int answer = -1;
  shmem_query_initialized(&answer);
  return answer;
}

static void nested(const char* unused) {
  (void)unused;
  CHECK(!initialized());
  shmem_init();
  long* block = shmem_calloc(1, sizeof *block);
  shmem_init();
  shmem_long_p(block, 5, next_pe());
  shmem_finalize();
  CHECK(initialized() && *block == 5);
  exchange();
  shmem_finalize();
  CHECK(!initialized());
  shmem_finalize();
  shmem_init();
  exchange();
  shmem_finalize();
}

/* With `ours`, only those of Transom's memfds. */
static int mappings(int ours) {
  FILE* maps = fopen("/proc/self/maps", "re");
  CHECK(maps != NULL);
  int count = 0;
  for (char line[4352]; fgets(line, sizeof line, maps) != NULL;) {
    count += !ours || strstr(line, "memfd:") != NULL;
  }
  fclose(maps);
  return count;
}

/* A thread stays listed for a moment after it is joined. */
static int threads_fall_to(int count) {
  for (int tries = 0; tries < 10000 && entries_of("/proc/self/task") > count; ++tries) usleep(1000);
  return entries_of("/proc/self/task") <= count;
}

static void cycle(void) {
  shmem_init();
  CHECK(shmem_malloc(3 << 20) != NULL);
  shmem_long_atomic_inc(&global, next_pe());
  exchange();
  shmem_finalize();
}

/* Sanitizers and MPI map memory as they please, so they get the argument "memfds". */
static void repeated(const char* counted) {
  enum { warm_up = 3, cycles = 12 };
  const int ours = strcmp(counted, "memfds") == 0;
  for (int i = 0; i < warm_up; ++i) cycle();
  const int descriptors = entries_of("/proc/self/fd");
  const int threads = entries_of("/proc/self/task");
  const int maps = mappings(ours);
  for (int i = 0; i < cycles; ++i) cycle();
  CHECK(global == 1 + warm_up + cycles);
  CHECK(entries_of("/proc/self/fd") <= descriptors);
  CHECK(threads_fall_to(threads));
  CHECK(mappings(ours) <= maps);
}

static void fork_and_write(long* heap) {
  int gate[2];
  CHECK(pipe(gate) == 0);
  global = *heap = 1;
  const pid_t child = unseen_fork();
  if (child == 0) {
    char byte = 0;
    CHECK(read(gate[0], &byte, 1) == 1);
    CHECK(global == 1 && *heap == 1);
    global = *heap = 3;
    exit(0);
  }
  global = *heap = 2;
  CHECK(write(gate[1], "", 1) == 1);
  CHECK(status_of(child) == 0);
  CHECK(global == 2 && *heap == 2);
}

/* With "start_pes" the child inherits an exit handler that would finalize. */
static void children(const char* start) {
  const int implicit = strcmp(start, "start_pes") == 0;
  implicit ? start_pes(0) : shmem_init();
  exchange();
  fork_and_write(shmem_malloc(sizeof(long)));
  CHECK(system("exit 5") == 5 << 8);

  /* No descriptor of ours may reach another program. */
  FILE* listing = popen("ls -l /proc/self/fd | grep -c memfd:transom", "r");
  CHECK(listing != NULL && fgetc(listing) == '0');
  pclose(listing);

  exchange();
  CHECK(shmem_long_g(&global, next_pe()) == 2);
  if (!implicit) shmem_finalize();
}

static void child_calls_library(const char* unused) {
  (void)unused;
  shmem_init();
  if (shmem_my_pe() == 0) {
    const pid_t child = unseen_fork();
    if (child == 0) shmem_long_p(&global, 9, 1);
    CHECK(status_of(child) == 1);
  }
  exchange();
  CHECK(global == 1);
  shmem_finalize();
}

/* Each PE prints what its child had of a heap of that many MiB. */
static void fork_with_heap(const char* mebibytes) {
  const struct rlimit no_core = {0, 0};
  CHECK(setrlimit(RLIMIT_CORE, &no_core) == 0);
  shmem_init();
  volatile char* block = shmem_calloc((size_t)number(mebibytes), 1 << 20);
  CHECK(block != NULL);
  if (getenv("AFTER_ALLOCATING") != NULL) CHECK(system(getenv("AFTER_ALLOCATING")) == 0);
  shmem_barrier_all();
  const pid_t child = unseen_fork();
  if (child == 0)
    _exit(global == 1 && puts("the child runs") > 0 && fflush(stdout) == 0 ? *block : 1);
  const int status = status_of(child);
  CHECK(status == 0 || status == 128 + SIGSEGV);
  printf("PE %d's child had %s heap\n", shmem_my_pe(), status == 0 ? "a" : "no");
  exchange();
  shmem_finalize();
}

static void closed_streams(const char* unused) {
  (void)unused;
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) close(descriptor);
  for (int life = 0; life < 2; ++life) {
    shmem_init();
    exchange();
    for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
      CHECK(fcntl(descriptor, F_GETFD) < 0);
    }
    shmem_finalize();
  }
}

/* A PE that spun until its time slice ended would use a millisecond or more in each barrier. */
static void crowded_barriers(const char* unused) {
  (void)unused;
  enum { barriers = 200, microseconds_each = 500 };
  shmem_init();
  exchange();
  const clock_t start = clock();
  for (int i = 0; i < barriers; ++i) shmem_barrier_all();
  CHECK(clock() - start < (clock_t)barriers * microseconds_each * (CLOCKS_PER_SEC / 1000000));
  shmem_finalize();
}

const struct scenario process_scenarios[] = {{"nested", nested},
                                             {"repeated", repeated},
                                             {"children", children},
                                             {"child_calls_library", child_calls_library},
                                             {"fork_with_heap", fork_with_heap},
                                             {"closed_streams", closed_streams},
                                             {"crowded_barriers", crowded_barriers},
                                             {NULL, NULL}};
