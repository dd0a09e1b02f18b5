// Replaces the CUDA support in a build without the CUDA Toolkit.
#include "base/error.h"
#include "cuda/gpu.h"

namespace transom {

bool is_driver_installed() { return false; }
bool is_driver_running() { return false; }

std::unique_ptr<Gpu> open_gpu(std::span<const cpu_set_t> /*earlier_cpus*/, Counters& /*counters*/,
                              const Warn& /*warn*/) {
  fail(
      "this build of Transom has no CUDA support; install the CUDA Toolkit and configure "
      "--with-cuda");
}

}  // namespace transom
