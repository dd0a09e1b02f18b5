// The jobs of slurm_test.sh: slurm_job SCENARIO [STATUS]. With -DWITH_MPI the program uses MPI too.
#define _GNU_SOURCE
#include <dirent.h>
#include <sched.h>
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
static void wait_for_all(void) { MPI_Barrier(MPI_COMM_WORLD); }
#else
static void wait_for_all(void) { shmem_barrier_all(); }
#endif

static void print_cpus(const char* name, pid_t thread) {
  cpu_set_t cpus;
  if (sched_getaffinity(thread, sizeof cpus, &cpus) != 0) shmem_global_exit(EXIT_FAILURE);
  flockfile(stdout);
  printf("PE %d: %s on", shmem_my_pe(), name);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, &cpus)) printf(" %d", cpu);
  }
  printf("\n");
  funlockfile(stdout);
}

// 0 until the thread has taken its name.
static pid_t find_progress_thread(void) {
  pid_t found = 0;
  DIR* threads = opendir("/proc/self/task");
  for (const struct dirent* entry; threads != NULL && (entry = readdir(threads)) != NULL;) {
    char path[300];
    char name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
    FILE* file = fopen(path, "r");
    if (file == NULL) continue;
    if (fgets(name, sizeof name, file) != NULL && strcmp(name, "transom\n") == 0) {
      found = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    fclose(file);
  }
  if (threads != NULL) closedir(threads);
  return found;
}

// The progress thread names itself, binds itself, and then sleeps in the loop that it never leaves.
static int is_asleep(pid_t thread) {
  char path[64];
  char state = 0;
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);
  FILE* file = fopen(path, "r");
  if (file == NULL) return 0;
  const int asleep = fscanf(file, "%*s %*s %c", &state) == 1 && state == 'S';
  fclose(file);
  return asleep;
}

static void show_binding(void) {
  print_cpus("main thread", 0);
#pragma omp parallel
  print_cpus("OpenMP thread", 0);
  pid_t progress = 0;
  while (!is_asleep(progress = find_progress_thread())) usleep(1000);
  print_cpus("progress thread", progress);
}

// It then holds the memory for long enough that a scheduler which polls would see it.
static void fill_heap(void) {
  const size_t block = 8 << 20;
  size_t mebibytes = 0;
  for (void* memory; mebibytes < 2048 && (memory = shmem_malloc(block)) != NULL;) {
    memset(memory, 1, block);
    mebibytes += block >> 20;
  }
  sleep(3);
  printf("PE %d has %zu MiB\n", shmem_my_pe(), mebibytes);
}

// Private memory, which no call of Transom can refuse.
static void outgrow_limit(void) {
  const size_t size = (size_t)1 << 30;
  volatile char* memory = malloc(size);
  for (size_t at = 0; memory != NULL && at < size; at += 4096) memory[at] = 1;
  free((void*)memory);
}

static volatile sig_atomic_t signalled;

static void note_signal(int number) { signalled = number; }

// Until a PE gets SIGUSR1.
static void stay(void) {
  static int mine, anyones;
  signal(SIGUSR1, note_signal);
  shmem_barrier_all();
  printf("PE %d is process %d\n", shmem_my_pe(), (int)getpid());
  fflush(stdout);
  while (anyones == 0) {
    usleep(10000);
    mine = signalled;
    shmem_int_max_reduce(SHMEM_TEAM_WORLD, &anyones, &mine, 1);
  }
}

// It is slow, since Slurm's PMIx kills a step a second after its first task has left MPI running.
static void exit_handler(void) {
  sleep(2);
  printf("the exit handler has run\n");
}

static void exit_globally(int status) {
  atexit(exit_handler);
  shmem_global_exit(status);
}

int main(int argc, char** argv) {
  const char* scenario = argc > 1 ? argv[1] : "";
  const int status = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
  if (strcmp(scenario, "before-init") == 0) shmem_barrier_all();
  int provided = 0;
  if (shmem_init_thread(SHMEM_THREAD_FUNNELED, &provided) != 0) return EXIT_FAILURE;
  const int is_last = shmem_my_pe() == shmem_n_pes() - 1;

  if (strcmp(scenario, "binding") == 0) show_binding();
  if (strcmp(scenario, "fill") == 0) fill_heap();
  if (strcmp(scenario, "stay") == 0) stay();
  if (strstr(scenario, "global-exit") != NULL && is_last) exit_globally(status);
  if (strcmp(scenario, "global-exit") == 0) shmem_barrier_all();
  if (strcmp(scenario, "outgrow") == 0 && is_last) outgrow_limit();
  if (strcmp(scenario, "early-exit") == 0 && is_last) return status;
  if (strcmp(scenario, "mistake") == 0 && is_last) shmem_int_p(&provided, 0, 0);
  wait_for_all();
  shmem_finalize();
  return is_last ? status : 0;
}
