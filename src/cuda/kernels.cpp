#include "cuda/kernels.h"

#include <algorithm>
#include <map>
#include <thread>
#include <tuple>

#include "base/clock.h"
#include "memory/memory_file.h"

namespace transom::cuda {

// A driver may put off loading a kernel until it is looked up or launched, and a load may wait for
// the program's kernels. So all are looked up here.
Kernels::Kernels(const OpenDevice& device)
    : device_(device),
      driver_(device.driver()),
      stream_(device),
      gate_stream_(device),
      gate_memory_(std::make_unique<Range>(device, huge_page_size)) {
  gate_memory_->commit({0, huge_page_size});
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
  copy_word(&gate()->begun, &ticket_);
  copy_word(&gate()->order, &ticket_);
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

// A launch that was given up and has yet to run needs the module and the gate.
Kernels::~Kernels() {
  const Current current(device_, std::nothrow);
  if (!current) return;
  const CUresult result = driver_.cuStreamQuery(stream_.get());
  if (result == CUDA_SUCCESS) driver_.cuModuleUnload(module_);
  if (result == CUDA_ERROR_NOT_READY) std::ignore = gate_memory_.release();
}

bool Kernels::try_to_run(Operation operation, const Fold& fold) {
  const std::lock_guard lock(mutex_);
  const Current current(device_);
  // The gate keeps its order until the launch that was given up has read it.
  if (is_held_up_ && !is_idle()) return false;
  is_held_up_ = false;
  ticket_ += 2;
  launch(operation, fold);
  if (ends_soon()) return true;
  is_held_up_ = give_up();
  if (is_held_up_) return false;
  driver_.check(driver_.cuStreamSynchronize(stream_.get()), "complete a reduction on the GPU");
  return true;
}

bool Kernels::ends_soon() const {
  constexpr std::chrono::milliseconds patience{50};
  for (const auto end = Clock::now() + patience; !is_idle(); std::this_thread::yield()) {
    // This thread may have had no core for all that time.
    if (Clock::now() >= end) return is_idle();
  }
  return true;
}

// Returns false if a block has begun: the launch then has room, and must be completed. Blocks are
// held at the gate meanwhile, so that all of them work or none does.
bool Kernels::give_up() {
  uint64_t begun = 0;
  copy_word(&gate()->order, &ticket_);
  copy_word(&begun, &gate()->begun);
  const uint64_t order = begun == ticket_ ? 0 : ticket_ + 1;
  copy_word(&gate()->order, &order);
  return order != 0;
}

void Kernels::copy_word(void* to, const void* from) const {
  CUresult result = driver_.cuMemcpyAsync(device_pointer(to), device_pointer(from),
                                          sizeof(uint64_t), gate_stream_.get());
  if (result == CUDA_SUCCESS) result = driver_.cuStreamSynchronize(gate_stream_.get());
  driver_.check(result, "control the kernels of reductions");
}

void Kernels::launch(Operation operation, const Fold& fold) {
  constexpr size_t threads = 256;
  constexpr size_t most_blocks = 2048;  // they fill any GPU
  constexpr size_t bytes_per_block = threads * 16;
  const size_t blocks = std::min(fold.size / bytes_per_block + 1, most_blocks);
  Launch argument{fold, gate(), ticket_};
  void* parameter = &argument;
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
