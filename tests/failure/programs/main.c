#include <stdatomic.h>

#include "scenario.h"

static char** arguments;
static int argument_count;
static atomic_bool signalled;

const char* word(int index) { return index < argument_count ? arguments[index] : ""; }
long number(int index) { return strtol(word(index), NULL, 10); }
bool given(int index, const char* text) { return strcmp(word(index), text) == 0; }

void announce(void) {
  printf("PE %d is process %ld\n", shmem_my_pe(), (long)getpid());
  fflush(stdout);
}

static void release(int signal_number) { signalled = signal_number != 0; }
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

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"stay", stay},
                   {"die_starting", die_starting},
                   {"die_finalizing", die_finalizing},
                   {"outlast_a_stop", outlast_a_stop},
                   {"late", be_late},
                   {"mistake", make_mistake},
                   {"soak", soak},
                   {"traffic", traffic},
                   {"survive", survive},
                   {"starve", starve},
                   {"overreach", overreach}};
  CHECK(argc > 1 && signal(SIGUSR1, release) != SIG_ERR);
  arguments = argv + 2;
  argument_count = argc - 2;
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(scenarios[i].name, argv[1]) != 0) continue;
    scenarios[i].run();
    return 0;
  }
  fprintf(stderr, "there is no scenario %s\n", argv[1]);
  return 2;
}
