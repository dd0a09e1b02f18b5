// What the machine can do with no library in the way. These run inside the job, so they have the
// same cores and the same pages as the benchmarks that they are compared with.
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <shmem.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

static void copy(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) {
    memcpy(t.dest, t.source, t.size);
    __asm__ volatile("" ::: "memory");  // or the compiler would keep only the last copy
  }
}

static bool check_copy(const Trial* trial) {
  return trial->me != 0 || holds_pattern(trial->dest, trial->size, 0, 0);
}

// ping-pong with bare stores and loads.
static void bounce_lines(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0 && t.me != t.target) return;
  long* theirs = shmem_ptr(t.dest, t.me == 0 ? t.target : 0);
  if (!theirs) die("cache-line needs the first and last PEs to share memory");
  for (long turn = t.done + 1; turn <= t.done + count; turn++) {
    if (t.me == 0) __atomic_store_n(theirs, turn, __ATOMIC_RELEASE);
    while (__atomic_load_n((long*)t.dest, __ATOMIC_ACQUIRE) != turn) {
    }
    if (t.me != 0) __atomic_store_n(theirs, turn, __ATOMIC_RELEASE);
  }
}

// A quiet must keep later loads behind the store, which on x86 only a locked instruction does.
static void store_and_fence(Trial* trial, long count) {
  const Trial t = *trial;
  const long word = *(long*)t.source;
  for (long i = 0; t.me == 0 && i < count; i++) {
    __atomic_store_n((long*)t.dest, word, __ATOMIC_RELEASE);
    __atomic_fetch_add((long*)t.source, 0, __ATOMIC_SEQ_CST);
  }
}

static void add_locked(Trial* trial, long count) {
  const Trial t = *trial;
  for (long i = 0; t.me == 0 && i < count; i++) {
    trial->wrong += __atomic_fetch_add((long*)t.dest, 1, __ATOMIC_SEQ_CST) != t.done + i;
  }
}

static bool check_adds(const Trial* trial) {
  return trial->me != 0 || *(long*)trial->dest == trial->done;
}

static int checked(int result, const char* call) {
  if (result < 0) die("socket: %s over loopback failed: %s", call, strerror(errno));
  return result;
}

static bool on_one_host(const Trial* trial) {
  static char host[256];
  char theirs[sizeof host];
  checked(gethostname(host, sizeof host - 1), "gethostname");
  shmem_barrier_all();
  shmem_getmem(theirs, host, sizeof host, trial->target);
  return trial->me != 0 || strcmp(host, theirs) == 0;
}

// Collective. The first and last PEs get the two ends, and the others -1.
static int connect_pair(const Trial* trial) {
  static struct sockaddr_in address;
  if (!on_one_host(trial)) die("socket uses loopback; put the first and last PEs on one host");
  int end = -1;
  if (trial->me == trial->target) {
    socklen_t length = sizeof address;
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    end = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(bind(end, (struct sockaddr*)&address, length), "bind");
    checked(listen(end, 1), "listen");
    checked(getsockname(end, (struct sockaddr*)&address, &length), "getsockname");
  }
  shmem_barrier_all();
  if (trial->me == 0) {
    shmem_getmem(&address, &address, sizeof address, trial->target);
    end = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(connect(end, (struct sockaddr*)&address, sizeof address), "connect");
  }
  shmem_barrier_all();
  if (trial->me == trial->target) {
    const int listener = end;
    end = checked(accept(listener, NULL, NULL), "accept");
    close(listener);
  }
  const int on = 1;
  if (end >= 0) checked(setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  return end;
}

// Polls and never sleeps, which is the quickest that a socket can go.
static void transfer(int end, bool sending, void* data, size_t size) {
  for (char* next = data; size > 0;) {
    const ssize_t moved =
        sending ? send(end, next, size, MSG_DONTWAIT) : recv(end, next, size, MSG_DONTWAIT);
    if (moved > 0) {
      next += moved;
      size -= moved;
    } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
      die("socket: the connection broke: %s", moved == 0 ? "closed by the peer" : strerror(errno));
    }
  }
}

static void exchange(Trial* trial, long count) {
  static bool connected;
  static int end;
  if (!connected) end = connect_pair(trial);
  connected = true;
  const bool origin = trial->me == 0;
  long answer = 0;
  for (long i = 0; end >= 0 && i < count; i++) {
    transfer(end, origin, origin ? trial->source : trial->dest, trial->size);
    transfer(end, !origin, &answer, sizeof answer);
  }
}

static bool check_exchange(const Trial* trial) {
  return trial->me != trial->target || holds_pattern(trial->dest, trial->size, 0, 0);
}

const Benchmark floor_benchmarks[] = {
    {"memcpy", "a copy inside one PE", LATENCY, copy, check_copy, 0, NULL, HOST_ONLY},
    {"cache-line", "round trip of a bare store and load", LATENCY, bounce_lines, check_ping_pong, 0,
     one_word, HOST_ONLY},
    {"store-fence", "a bare store and a locked instruction", LATENCY, store_and_fence, check_copy,
     0, one_word, HOST_ONLY},
    {"locked-add", "a bare fetch-add", LATENCY, add_locked, check_adds, 0, one_word, HOST_ONLY},
    {"socket", "bare TCP over loopback, answered by 8 bytes", LATENCY, exchange, check_exchange, 0,
     NULL, HOST_ONLY},
    {0},
};
