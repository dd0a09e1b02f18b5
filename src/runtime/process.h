// The process's one runtime: how it starts, and each way in which it ends.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "base/owned.h"

namespace transom {

class Bootstrap;
class Runtime;

enum class ThreadLevel : uint8_t { single, funneled, serialized, multiple };

// Calls are counted. Only the first starts a runtime, and it decides whether threads may call
// concurrently. Returns the thread level in force.
ThreadLevel initialize(const char* call, ThreadLevel requested);
// The same, for the PEs of `bootstrap` and collective over them. If any of them is running with
// other PEs, it prints that, changes nothing, and returns false on all.
bool initialize_among(const char* call, ThreadLevel requested,
                      std::unique_ptr<Bootstrap> bootstrap);
// Does nothing without a runtime, or in the exit handlers of a process that fails.
void finalize();

// Initializes once, however often it is called.
void initialize_once(const char* call);

// Whether this thread is in a call that may hold locks. Only a signal handler can find it true.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool inside_call;

class InsideCall : Immovable {
 public:
  InsideCall() = default;
  ~InsideCall() { inside_call = outer_; }

 private:
  bool outer_ = std::exchange(inside_call, true);  // a queue's handler makes calls within a call
};

// Call this when a finalized process is about to end, so that restarting PEs do not wait for it.
void forgo_restart() noexcept;

bool is_initialized() noexcept;
// The number of the running runtime; 0 if there is none, and 1 only if it is every PE's first.
uint64_t generation() noexcept;
// Whether the process is in exit().
bool is_exiting() noexcept;
ThreadLevel thread_level();

// Whether this PE has survived the failure of another, in this runtime or an earlier one.
bool pes_have_failed() noexcept;

// Throws, with the reason, when no runtime is running.
Runtime& runtime();

// Has every PE flush its output, runs this one's exit handlers, then ends the job with `status`.
[[noreturn]] void exit_job(int status);

// Ends the job with one message, which names `call`.
[[noreturn, gnu::cold]] void fail_job(const char* call, const std::exception& error) noexcept;

}  // namespace transom
