// How calls reach the profile.
//
// With a profile or the weakest ordering, every context's `direct_pes` is 0. A put, get, atomic,
// fence or quiet then leaves its inlined route by the branch that otherwise only a wrong PE or
// context takes, so it pays nothing without one. The other calls note their caller and test a flag.
#pragma once

#include "api/boundary.h"
#include "profile/call_kind.h"

namespace transom {
class Members;
class Recorder;
}  // namespace transom

namespace transom::api {

[[gnu::tls_model("initial-exec")]] inline constinit thread_local const void* noted_caller = nullptr;

// This must be inlined into the C function, whose return address it takes.
[[gnu::always_inline]] inline void note_caller() { noted_caller = __builtin_return_address(0); }

// Whether a one-sided call must leave its inlined route. If so, its caller has been noted.
[[gnu::always_inline]] inline bool diverts(shmem_ctx_t ctx, int pe) {
  if (is_direct(id_of(ctx), pe)) [[likely]] {
    return false;
  }
  note_caller();
  return true;
}

// Acquire: pairs with the release in update_recording().
[[gnu::always_inline]] inline bool is_recording() {
  return mapped_table.recording.load(std::memory_order_acquire);
}

// These return what end_call() must be given, or null if the call is not to be timed.
Recorder* begin_call(const char* call, CallKind kind, size_t bytes) noexcept;
// For a one-sided call, whether or not the profile records. It ends the job unless `pe` is a member
// of the context's team.
Recorder* begin_transfer(const char* call, CallKind kind, size_t bytes, shmem_ctx_t ctx,
                         int pe) noexcept;
// For a push to the world's `pe`, while the profile records.
Recorder* begin_push(const char* call, size_t bytes, int pe) noexcept;
void end_call(Recorder& recorder) noexcept;

// Inside a recorded collective: Recorder::count_collective().
void count_collective(const Members& members, int first_rank, size_t bytes);

// Records a call for the noted caller, from its construction to its end.
class ProfiledCall : Immovable {
 public:
  explicit ProfiledCall(Recorder* begun) : recorder_(begun) {}
  // Inside guarded().
  explicit ProfiledCall(CallKind kind, size_t bytes = 0)
      : recorder_(is_recording() ? begin_call(current_call, kind, bytes) : nullptr) {}
  ~ProfiledCall() {
    if (recorder_ != nullptr) [[unlikely]] {
      end_call(*recorder_);
    }
  }

 private:
  Recorder* recorder_;
};

// Has the profile time the rest of this call, which is rare but slow, as sending a batch is.
inline void note_slow_part() {
  if (is_recording() && slow_since == Clock::time_point{}) [[unlikely]] {
    slow_since = Clock::now();
  }
}

}  // namespace transom::api
