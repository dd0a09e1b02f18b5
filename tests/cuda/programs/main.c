/* `scenario NAME [ARGUMENT]`. Without an argument it says whether there is a GPU. */
#include "gpu.h"

enum { skipped = 77 };

static int look_for_gpu(void) {
  char name[256];
  if (!load_driver() || LOADED(cuInit)(0) != CUDA_SUCCESS) {
    puts("skipped: no GPU");
    return skipped;
  }
  CUDA(cuDeviceGetName, name, sizeof name, 0);
  puts(name);
  return 0;
}

int main(int argc, char** argv) {
  const struct scenario* const tables[] = {
      collective_scenarios, double_scenarios,  gpudirect_scenarios, heap_scenarios,
      ordering_scenarios,   refusal_scenarios, setup_scenarios,     transfer_scenarios};
  if (argc == 1) return look_for_gpu();
  for (size_t i = 0; i < sizeof tables / sizeof(void*); ++i) {
    for (const struct scenario* each = tables[i]; each->name != NULL; ++each) {
      if (strcmp(each->name, argv[1]) != 0) continue;
      each->run(argc > 2 ? argv[2] : "");
      return 0;
    }
  }
  fprintf(stderr, "there is no scenario %s\n", argv[1]);
  return 2;
}
