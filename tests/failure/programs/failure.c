#include <stdatomic.h>

#include "failure.h"

static atomic_bool signalled;

static void release(int signal_number) { signalled = signal_number != 0; }

void announce_as(int pe) {
  CHECK(signal(SIGUSR1, release) != SIG_ERR);
  printf("PE %d is process %ld\n", pe, (long)getpid());
  fflush(stdout);
}

bool released(void) { return signalled; }

void hold(void) {
  while (!released()) usleep(10000);
}

size_t bulk_size(void) {
  const char* transports = getenv("TRANSOM_TRANSPORTS");
  return transports != NULL && strcmp(transports, "verbs") == 0 ? 64 << 10 : 4 << 20;
}

uint64_t counter(const char* name) {
  uint64_t value = 0;
  CHECK(shmemx_query_counter(name, &value) == 0);
  return value;
}

bool has_failed(int pe) {
  enum { room = 64 };
  int failed[room];
  const size_t count = shmemx_query_failed_pes(failed, room);
  for (size_t i = 0; i < count && i < room; ++i) {
    if (failed[i] == pe) return true;
  }
  return false;
}
