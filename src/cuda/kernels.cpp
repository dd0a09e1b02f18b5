#include "cuda/kernels.h"

#include <algorithm>
#include <map>
#include <thread>

#include "base/clock.h"

namespace transom::cuda {

// A driver may put off loading a kernel until it is looked up or launched, and a load may wait for
// the program's kernels. So all are looked up here.
Kernels::Kernels(const OpenDevice& device)
    : device_(device), driver_(device.driver()), stream_(device) {
  std::string text = ptx_header();
  std::map<std::string, std::vector<CUfunction*>> users;
  for (size_t op = 0; op < op_count; ++op) {
    for (size_t element = 0; element < element_count; ++element) {
      const auto kind = kernel_kind({static_cast<ReduceOp>(op), static_cast<Element>(element)});
      if (!kind) continue;
      if (!users.contains(kind->name())) text += ptx_of(*kind);
      users[kind->name()].push_back(&functions_[op][element]);
    }
  }
  const Current current(device_);
  driver_.check(driver_.cuModuleLoadData(&module_, text.c_str()), "compile PTX for ",
                device.name());
  for (const auto& [name, places] : users) {
    CUfunction function = nullptr;
    const CUresult result = driver_.cuModuleGetFunction(&function, module_, name.c_str());
    if (result != CUDA_SUCCESS) driver_.cuModuleUnload(module_);
    driver_.check(result, "load the kernel ", name);
    for (CUfunction* place : places) *place = function;
  }
}

// A trial that is still held up needs the module.
Kernels::~Kernels() {
  const Current current(device_, std::nothrow);
  if (current && driver_.cuStreamQuery(stream_.get()) == CUDA_SUCCESS) {
    driver_.cuModuleUnload(module_);
  }
}

// A launch cannot be taken back, so the trial is one that touches no memory.
bool Kernels::can_start() {
  constexpr std::chrono::milliseconds patience{50};
  const Current current(device_);
  if (is_held_up_ && !is_idle()) return false;
  launch({ReduceOp::prod, Element::complex64}, {nullptr, 0});  // it takes the most registers
  const auto end = Clock::now() + patience;
  bool has_run = false;
  while (!(has_run = is_idle()) && Clock::now() < end) std::this_thread::yield();
  // This thread may have had no core for all that time.
  has_run = has_run || is_idle();
  is_held_up_ = !has_run;
  return has_run;
}

void Kernels::run(Operation operation, const Fold& fold) {
  const Current current(device_);
  launch(operation, fold);
  driver_.check(driver_.cuStreamSynchronize(stream_.get()), "complete a reduction on the GPU");
}

void Kernels::launch(Operation operation, const Fold& fold) {
  constexpr size_t threads = 256;
  constexpr size_t most_blocks = 2048;  // they fill any GPU
  constexpr size_t bytes_per_block = threads * 16;
  const size_t blocks = std::min(fold.size / bytes_per_block + 1, most_blocks);
  void* parameter = const_cast<Fold*>(&fold);
  driver_.check(driver_.cuLaunchKernel(function_for(operation), static_cast<unsigned>(blocks), 1, 1,
                                       threads, 1, 1, 0, stream_.get(), &parameter, nullptr),
                "start a reduction on the GPU");
}

bool Kernels::is_idle() const {
  const CUresult result = driver_.cuStreamQuery(stream_.get());
  if (result != CUDA_ERROR_NOT_READY) driver_.check(result, "run a kernel");
  return result == CUDA_SUCCESS;
}

}  // namespace transom::cuda
