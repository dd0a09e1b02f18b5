#include "scenario.h"

enum { most_pes = 64 };

static void exchange_in(long* slots) {
  static long round;
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  CHECK(slots != NULL && pes <= most_pes);
  round += most_pes;
  for (int pe = 0; pe < pes; ++pe) shmem_long_p(&slots[me], round + me, pe);
  shmem_barrier_all();
  for (int pe = 0; pe < pes; ++pe) {
    CHECK(slots[pe] == round + pe);
    CHECK(shmem_long_g(&slots[me], pe) == round + me);
  }
  shmem_barrier_all();
}

static void exchange_in_heap(void) {
  long* slots = shmem_malloc(most_pes * sizeof *slots);
  exchange_in(slots);
  shmem_free(slots);
}

static long global_slots[most_pes];

void exchange(void) {
  exchange_in_heap();
  exchange_in(global_slots);
}

static void hello(const char* unused) {
  (void)unused;
  shmem_init();
  char vendor[SHMEM_MAX_NAME_LEN];
  shmem_info_get_name(vendor);
  CHECK(strstr(vendor, "Transom") != NULL);
  exchange();
  printf("PE %d of %d\n", shmem_my_pe(), shmem_n_pes());
  shmem_finalize();
}

/* For a job of two different executables. */
static void heap_only(const char* unused) {
  (void)unused;
  shmem_init();
  exchange_in_heap();
  CHECK(!shmem_addr_accessible(global_slots, next_pe()));
  CHECK(shmem_ptr(global_slots, next_pe()) == NULL);
  /* To a collective its globals are private arrays. */
  static long sums[1000], terms[1000];
  terms[0] = terms[999] = 1;
  for (size_t count = 1; count <= 1000; count *= 1000) {
    CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sums, terms, count) == 0);
    CHECK(sums[count - 1] == shmem_n_pes());
  }
  shmem_finalize();
}

static char** arguments;
static int argument_count;

const char* scenario_argument(int index) { return index < argument_count ? arguments[index] : ""; }

int main(int argc, char** argv) {
  static const struct scenario own[] = {{"hello", hello}, {"heap_only", heap_only}, {NULL, NULL}};
  const struct scenario* const tables[] = {own,
                                           bad_input_scenarios,
                                           ending_scenarios,
                                           memory_scenarios,
                                           process_scenarios,
                                           profile_scenarios,
                                           ordering_scenarios,
                                           route_scenarios,
                                           staging_scenarios,
                                           misuse_scenarios,
                                           death_scenarios,
                                           hang_scenarios,
                                           mistake_scenarios,
                                           soak_scenarios,
                                           survival_scenarios,
                                           traffic_scenarios};
  CHECK(argc > 1);
  arguments = argv + 2;
  argument_count = argc - 2;
  return run_scenario(tables, sizeof tables / sizeof(void*), argv[1], scenario_argument(0));
}
