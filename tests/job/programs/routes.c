/* Which way data travels, and that it needs no help from the program. */
#include <netdb.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "scenario.h"

static long flag;
static long word;

static void print_socket(int descriptor) {
  struct sockaddr_storage address = {0};
  socklen_t size = sizeof address;
  if (getsockname(descriptor, (struct sockaddr*)&address, &size) != 0) return;
  if (address.ss_family != AF_INET && address.ss_family != AF_INET6) return;
  const int connected = getpeername(descriptor, (struct sockaddr*)&address, &size) == 0;
  char host[NI_MAXHOST];
  char port[NI_MAXSERV];
  CHECK(getnameinfo((struct sockaddr*)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0);
  static const char mapped[] = "::ffff:";
  const char* plain = strncmp(host, mapped, strlen(mapped)) == 0 ? host + strlen(mapped) : host;
  printf("PE %d %s %s\n", shmem_my_pe(), connected ? "talks to" : "has port",
         connected ? plain : port);
}

/* Prints a line for each of its IP sockets. */
static void sockets(const char* unused) {
  (void)unused;
  shmem_init();
  exchange();
  for (int descriptor = 0; descriptor < 1024; ++descriptor) print_socket(descriptor);
  shmem_finalize();
}

/* Streams, lone operations and large puts from all to all. PE 0 runs `command` after each round. */
static void all_to_all(const char* command) {
  enum { adds = 300, large = 1 << 20 };
  static long global_sum;
  shmem_init();
  const int self = shmem_my_pe();
  const int pes = shmem_n_pes();
  long* words = shmem_calloc(1 + (size_t)pes, sizeof *words);
  char* block = shmem_calloc(2, large);
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < adds * pes; ++i) {
      shmem_long_atomic_add(words, 1, i % pes);
      shmem_long_p(&words[1 + self], round + i % pes, i % pes);
    }
    for (int pe = 0; pe < pes; ++pe) shmem_long_atomic_add(&global_sum, self, pe);
    for (int distance = 1; distance <= 3; ++distance) {
      const int pe = (self + pes / 2 + (round == 1 ? distance : -distance)) % pes;
      shmem_putmem(block, memset(block + large, pe + distance, large), large, pe);
      shmem_barrier_all();
      CHECK(block[0] == (char)(self + distance) && block[large - 1] == block[0]);
      shmem_barrier_all();
    }
    for (int pe = 0; pe < pes; ++pe) {
      CHECK(shmem_long_g(&words[1 + self], pe) == round + pe);
      CHECK(shmem_long_atomic_fetch(words, pe) == (long)round * adds * pes);
    }
    CHECK(global_sum == (long)round * pes * (pes - 1) / 2);
    shmem_barrier_all();
    CHECK(self != 0 || system(command) == 0); /* NOLINT(cert-env33-c) */
    shmem_barrier_all();
  }
  shmem_finalize();
}

/* PE 0 puts that many bytes to the last PE. */
static void put_to_last(const char* bytes) {
  shmem_init();
  const size_t size = (size_t)number(bytes);
  const int last = shmem_n_pes() - 1;
  char* block = shmem_calloc(size, 1);
  CHECK(block != NULL);
  if (shmem_my_pe() == 0) shmem_putmem(block, memset(block, 7, size), size, last);
  shmem_barrier_all();
  if (shmem_my_pe() == last) CHECK(block[0] == 7 && block[size - 1] == 7);
  shmem_finalize();
}

/* PE 1 does not call the library until PE 0 has finished with it. */
static void absent_target(const char* sleep_microseconds) {
  shmem_init();
  const unsigned pause = (unsigned)number(sleep_microseconds);
  if (shmem_my_pe() == 0) {
    shmem_long_p(&word, 40, 1);
    shmem_quiet();
    CHECK(shmem_long_atomic_fetch_add(&word, 2, 1) == 40);
    CHECK(shmem_long_g(&word, 1) == 42);
    shmem_long_p(&flag, 1, 1);
    shmem_quiet();
  } else {
    while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) == 0) {
      if (pause != 0) usleep(pause);
    }
  }
  shmem_finalize();
}

/* Each value that PE 0 puts has equal bytes, so a positive one would be half written. */
static void whole_words(const char* unused) {
  (void)unused;
  static int narrow;
  shmem_init();
  if (shmem_my_pe() == 0) {
    for (int i = 0; i < 20000; ++i) shmem_int_p(&narrow, -(i % 2), 1);
    shmem_fence();
    shmem_long_p(&flag, 1, 1);
  } else {
    while (!shmem_long_test(&flag, SHMEM_CMP_EQ, 1))
      CHECK(!shmem_int_test(&narrow, SHMEM_CMP_GT, 0));
    CHECK(narrow == -1);
  }
  shmem_finalize();
}

struct use {
  long microseconds;
  long switches;
};

static struct use use_so_far(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  return (struct use){(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                          usage.ru_utime.tv_usec + usage.ru_stime.tv_usec,
                      usage.ru_nvcsw};
}

/* A thread that spun would use CPU time, and one that polled would fall asleep again and again.
 * Any quiet second counts, since a late peer may still be talking to us. Each PE takes all three,
 * because a peer that waited in shmem_finalize would ask what keeps this one. */
static void idle(const char* unused) {
  (void)unused;
  shmem_init();
  exchange();
  usleep(200000);
  int quiet = 0;
  for (int second = 0; second < 3; ++second) {
    const struct use before = use_so_far();
    sleep(1);
    const struct use after = use_so_far();
    quiet |=
        after.microseconds - before.microseconds < 20000 && after.switches - before.switches <= 4;
  }
  CHECK(quiet);
  shmem_finalize();
}

/* PE 0 has a put to PE 1 outstanding while that is stopped, and reduces with PE 2 meanwhile. */
static void team_beside_stopped_pe(const char* unused) {
  (void)unused;
  enum { count = 1 << 16 };
  static long process;
  shmem_init();
  long* values = shmem_calloc(count, sizeof *values);
  shmem_team_t others = SHMEM_TEAM_INVALID;
  process = getpid();
  values[count - 1] = 1;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &others) == 0);
  const pid_t stopped = (pid_t)shmem_long_g(&process, 1);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) {
    CHECK(kill(stopped, SIGSTOP) == 0);
    usleep(50000);
    shmem_long_p(values, 1, 1);
  }
  if (others != SHMEM_TEAM_INVALID) {
    CHECK(shmem_long_sum_reduce(others, values, values, count) == 0 && values[count - 1] == 2);
  }
  if (shmem_my_pe() == 0) CHECK(kill(stopped, SIGCONT) == 0);
  shmem_finalize();
}

const struct scenario route_scenarios[] = {{"sockets", sockets},
                                           {"all_to_all", all_to_all},
                                           {"put_to_last", put_to_last},
                                           {"absent_target", absent_target},
                                           {"whole_words", whole_words},
                                           {"idle", idle},
                                           {"team_beside_stopped_pe", team_beside_stopped_pe},
                                           {NULL, NULL}};
