/* The ways in which a job ends. Each PE prints its process id, so that survivors can be found. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scenario.h"

static long flag;
static long lock;

static void start(void) {
  shmem_init();
  printf("process %ld\n", (long)getpid());
  fflush(stdout);
  exchange();
}

static void wait_for_ever(void) { shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0); }

static void one_exits(const char* status) {
  start();
  if (shmem_my_pe() == 1) exit((int)number(status));
  wait_for_ever();
}

static void one_dies(const char* signal_number) {
  const struct rlimit no_core = {0, 0};
  CHECK(setrlimit(RLIMIT_CORE, &no_core) == 0);
  start();
  if (shmem_my_pe() == 1) raise((int)number(signal_number));
  wait_for_ever();
}

static void kill_launcher(const char* process) {
  CHECK(number(process) > 1);
  /* The launcher may not live to pass on what start() prints. */
  char output[64];
  snprintf(output, sizeof output, "/proc/%s/fd/1", process);
  CHECK(freopen(output, "a", stdout) != NULL);
  start();
  if (shmem_my_pe() == 0) CHECK(kill((pid_t)number(process), SIGKILL) == 0);
  wait_for_ever();
}

/* PE 1 ends the job. The others are in a barrier, a lock, a read of stdin, and their own loop. */
static void global_exit(const char* status) {
  static char buffer[BUFSIZ];
  CHECK(setvbuf(stdout, buffer, _IOFBF, sizeof buffer) == 0);
  start();
  const int me = shmem_my_pe();
  if (me == 1) shmem_set_lock(&lock);
  printf("last words of PE %d\n", me);
  int silent[2];
  CHECK(pipe(silent) == 0 && dup2(silent[0], STDIN_FILENO) == STDIN_FILENO);
  shmem_barrier_all();

  if (me == 0) shmem_barrier_all();
  if (me == 1) {
    usleep(100000);
    shmem_global_exit((int)number(status));
  }
  if (me == 2) shmem_set_lock(&lock);
  if (me == 3) getchar();
  CHECK(me > 3);
  for (;;) usleep(1000);
}

static void all_exit_globally(const char* status) {
  start();
  shmem_global_exit((int)number(status));
}

static void start_pes_and_return(const char* unused) {
  (void)unused;
  start_pes(0);
  start_pes(0);
  if (shmem_my_pe() != 0) return;
  usleep(200000);
  shmem_long_p(&flag, 7, 1);
  shmem_quiet();
  CHECK(shmem_long_g(&flag, 1) == 7);
}

static void start_pes_and_fail(const char* status) {
  start_pes(0);
  if (shmem_my_pe() == 1) exit((int)number(status));
  wait_for_ever();
}

static void finalize_at_exit(const char* unused) {
  (void)unused;
  CHECK(atexit(shmem_finalize) == 0);
  start();
}

/* PE 1 is gone from main long before PE 0 has finished with it. */
static void no_finalize(const char* unused) {
  (void)unused;
  start();
  shmem_init();
  if (shmem_my_pe() != 0) return;
  usleep(200000);
  shmem_long_p(&flag, 7, 1);
  shmem_quiet();
  CHECK(shmem_long_g(&flag, 1) == 7);
}

static void* exit_with_3(void* how) {
  if (strcmp(how, "thread_errx") == 0) errx(3, "giving up");
  exit(3);
}

/* In errx the C library calls its own exit, as it does when main returns. */
static void fail_with_exit_handler(const char* how) {
  start();
  CHECK(atexit(shmem_finalize) == 0);
  if (shmem_my_pe() == 1) {
    pthread_t thread;
    if (strcmp(how, "errx") == 0) errx(3, "giving up");
    if (strcmp(how, "exit") == 0) exit(3);
    CHECK(pthread_create(&thread, NULL, exit_with_3, (void*)how) == 0);
    pthread_join(thread, NULL);
  }
  wait_for_ever();
}

/* PE 1 leaves in the given way, while PE 0 has a file that only exit() flushes. A failure has the
 * launcher kill the others, so there PE 0 must be free to leave first; otherwise it is late. */
static void leave_after_finalize(const char* how) {
  start();
  const int me = shmem_my_pe();
  FILE* result = me == 0 ? fopen("/run/result", "we") : NULL;
  shmem_finalize();
  if (me == 0) {
    if (strcmp(how, "failure") != 0) usleep(1500000);
    CHECK(result != NULL && fputs("complete\n", result) >= 0);
  } else if (strcmp(how, "failure") == 0) {
    struct stat file = {0};
    for (int tries = 0; tries < 1000 && file.st_size == 0; ++tries) {
      usleep(10000);
      stat("/run/result", &file);
    }
    exit(3);
  } else if (strcmp(how, "exec") == 0) {
    execlp("true", "true", NULL);
  } else {
    _exit(0);
  }
}

static void exit_with_0(int signal_number) { exit(signal_number == SIGALRM ? 0 : 1); }

static void exit_in_signal_handler(const char* handler) {
  start();
  if (strcmp(handler, "atexit") == 0) CHECK(atexit(shmem_finalize) == 0);
  signal(SIGALRM, exit_with_0);
  ualarm(100000, 0);
  for (;;) shmem_long_atomic_fetch_inc(&flag, next_pe());
}

static void* get_for_ever(void* unused) {
  shmem_ctx_t context;
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
  while (shmem_ctx_long_g(context, &flag, next_pe()) == 0) continue;
  return unused;
}

static void return_while_thread_works(const char* unused) {
  (void)unused;
  int level = 0;
  pthread_t thread;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
  CHECK(pthread_create(&thread, NULL, get_for_ever, NULL) == 0 && pthread_detach(thread) == 0);
  usleep(100000);
}

static void restart_without_one(const char* unused) {
  (void)unused;
  start();
  const int me = shmem_my_pe();
  shmem_finalize();
  if (me != 1) shmem_init();
}

static void fail_after_finalize(const char* status) {
  start();
  const int me = shmem_my_pe();
  shmem_finalize();
  if (me == 1) exit((int)number(status));
}

static void staggered_finalize(const char* unused) {
  (void)unused;
  enum { count = 20000 };
  static long source[count];
  static long target[count];
  start();
  usleep(50000 * (unsigned)shmem_my_pe());
  for (long i = 0; i < count; ++i) {
    source[i] = i + 1;
    shmem_long_put_nbi(&target[i], &source[i], 1, next_pe());
  }
  shmem_finalize();
  CHECK(memcmp(target, source, sizeof source) == 0);
}

const struct scenario ending_scenarios[] = {
    {"one_exits", one_exits},
    {"one_dies", one_dies},
    {"kill_launcher", kill_launcher},
    {"global_exit", global_exit},
    {"all_exit_globally", all_exit_globally},
    {"start_pes_and_return", start_pes_and_return},
    {"start_pes_and_fail", start_pes_and_fail},
    {"finalize_at_exit", finalize_at_exit},
    {"no_finalize", no_finalize},
    {"fail_with_exit_handler", fail_with_exit_handler},
    {"leave_after_finalize", leave_after_finalize},
    {"exit_in_signal_handler", exit_in_signal_handler},
    {"return_while_thread_works", return_while_thread_works},
    {"restart_without_one", restart_without_one},
    {"fail_after_finalize", fail_after_finalize},
    {"staggered_finalize", staggered_finalize},
    {NULL, NULL}};
