// By default cudaMemcpy and cudaMemset may return before they are done, and Transom's streams do
// not wait for them. This makes later ones synchronous, and waits for earlier ones.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "cuda/device.h"

namespace transom::cuda {

// Thread-safe.
class ProgramCopies : Immovable {
 public:
  ProgramCopies(const Driver& driver, Warn warn) : driver_(driver), warn_(std::move(warn)) {}

  // For a buffer of the program. One from a pool or from cuMemMap has no `context`.
  void await_for_buffer(const void* buffer, CUcontext context, int ordinal);

  // For memory that Transom makes after the first such call.
  void await_for_ranges(const OpenDevice& device);

 private:
  struct State {
    bool has_flag = false;       // CU_CTX_SYNC_MEMOPS has been seen or set
    bool had_lost_flag = false;  // to cudaSetDeviceFlags
    bool is_settled = false;     // no copy from before the flag is left
    bool gave_up = false;        // on waiting for that
  };

  // These need the context to be current.
  State set_flag(CUcontext context);
  bool settle(CUcontext context);
  void wait_until_settled(CUcontext context);

  CUcontext primary_context(int ordinal);

  const Driver& driver_;
  Warn warn_;
  std::atomic<bool> has_ranges_ = false;
  std::atomic<bool> flag_was_lost_ = false;  // by any context
  std::mutex mutex_;                         // over these two
  std::map<CUcontext, State> states_;
  std::map<CUdevice, CUcontext> primaries_;
};

}  // namespace transom::cuda
