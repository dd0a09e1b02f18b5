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
      beside_scenarios,    collective_scenarios, cost_scenarios,     double_scenarios,
      gpudirect_scenarios, heap_scenarios,       ordering_scenarios, reduction_scenarios,
      refusal_scenarios,   setup_scenarios,      transfer_scenarios, waiting_scenarios};
  if (argc == 1) return look_for_gpu();
  return run_scenario(tables, sizeof tables / sizeof(void*), argv[1], argc > 2 ? argv[2] : "");
}
