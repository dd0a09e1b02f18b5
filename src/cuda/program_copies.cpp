#include "cuda/program_copies.h"

#include <thread>

#include "base/clock.h"

namespace transom::cuda {
namespace {

constexpr unsigned sync_memops = 0x80;  // CU_CTX_SYNC_MEMOPS, which older headers lack

}  // namespace

void ProgramCopies::await_for_buffer(const void* buffer, CUcontext context, int ordinal) {
  if (context == nullptr) context = primary_context(ordinal);
  const Current current(driver_, context);
  if (!current) return;
  const State state = set_flag(context);
  if (state.is_settled || (state.has_flag && settle(context))) return;
  // A buffer's own flag waits for the pending copies, and not for kernels. Not every kind has one.
  const unsigned on = 1;
  if (driver_.cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                    device_pointer(buffer)) != CUDA_SUCCESS) {
    wait_until_settled(context);
  }
}

void ProgramCopies::await_for_ranges(const OpenDevice& device) {
  // Every transfer comes here, so the common case takes one call.
  unsigned flags = 0;
  int active = 0;
  driver_.cuDevicePrimaryCtxGetState(device.number(), &flags, &active);
  const bool is_unchanged = (flags & sync_memops) != 0 && !flag_was_lost_;
  if (has_ranges_ && (is_unchanged || driver_.set_context_flags == nullptr)) return;
  const Current current(device, std::nothrow);
  if (!current) return;
  const State state = set_flag(device.context());
  if (!has_ranges_.exchange(true)) {
    settle(device.context());  // for the program's buffers, before it has a kernel that waits
  } else if (state.had_lost_flag && !state.is_settled) {
    wait_until_settled(device.context());
  }
}

// It looks every time, since cudaSetDeviceFlags and a reset may clear the flag.
ProgramCopies::State ProgramCopies::set_flag(CUcontext context) {
  const std::lock_guard lock(mutex_);
  State& state = states_[context];
  unsigned flags = 0;
  if (driver_.set_context_flags == nullptr || driver_.cuCtxGetFlags(&flags) != CUDA_SUCCESS) {
    return state;
  }
  if ((flags & sync_memops) == 0) {
    if (state.has_flag) flag_was_lost_ = state.had_lost_flag = true;
    state.is_settled = false;
    state.has_flag = driver_.set_context_flags(flags | sync_memops) == CUDA_SUCCESS;
  } else {
    state.has_flag = true;
  }
  return state;
}

// Returns whether the default stream, which has the pending copies, is idle. During some captures
// that stream must not be used. After an error no copy is left to wait for.
bool ProgramCopies::settle(CUcontext context) {
  CUstreamCaptureStatus unused{};
  CUresult result = driver_.cuStreamIsCapturing(CU_STREAM_LEGACY, &unused);
  if (result == CUDA_SUCCESS) result = driver_.cuStreamQuery(CU_STREAM_LEGACY);
  if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return false;
  const std::lock_guard lock(mutex_);
  State& state = states_[context];
  state.is_settled = state.has_flag;
  state.gave_up = false;
  return true;
}

// The driver does not tell a pending copy from a kernel that waits for this PE, so the wait has a
// limit. Once that has passed, later calls only look.
void ProgramCopies::wait_until_settled(CUcontext context) {
  using namespace std::chrono_literals;
  std::unique_lock lock(mutex_);
  const bool gave_up = states_[context].gave_up;
  lock.unlock();
  for (const auto end = Clock::now() + 1s; !settle(context); std::this_thread::sleep_for(100us)) {
    if (gave_up) return;
    if (Clock::now() < end) continue;
    lock.lock();
    states_[context].gave_up = true;
    lock.unlock();
    return warn_(
        "a transfer of GPU memory may miss what an earlier cudaMemcpy or cudaMemset wrote, because "
        "the default stream has been busy or in a capture for 1 s; synchronize that stream after "
        "such a call, or make a first allocation with SHMEMX_MALLOC_CUDA ahead of it and after any "
        "cudaSetDeviceFlags");
  }
}

// Null unless it is active, so that no GPU gets a context that the program does not use.
CUcontext ProgramCopies::primary_context(int ordinal) {
  CUdevice number = 0;
  if (ordinal < 0 || driver_.cuDeviceGet(&number, ordinal) != CUDA_SUCCESS ||
      !Device(driver_, number).has_context()) {
    return nullptr;
  }
  const std::lock_guard lock(mutex_);
  CUcontext& context = primaries_[number];
  if (context == nullptr) driver_.cuDevicePrimaryCtxRetain(&context, number);
  return context;
}

}  // namespace transom::cuda
