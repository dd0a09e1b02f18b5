// The C boundary. No exception crosses it: a failure ends the job with a message that names the
// call.
#pragma once

#include <pshmem.h>

#include <exception>

#include "base/thread_checker.h"
#include "progress/wait.h"
#include "runtime/mapped.h"
#include "runtime/process.h"

// GCC warns unless an alias repeats its target's inferred nothrow, which clang forbids.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

// Follows the definition of p<name>, and makes <name> a weak alias that a profiler may replace.
#define TRANSOM_ALIAS(name) \
  extern "C" decltype(p##name) name __attribute__((weak, alias("p" #name)))

namespace transom::api {

// Runs body(Runtime&). Blocking cancellation costs as much as a small call, so it is done only if
// the program imports pthread_cancel. Long waits and socket calls always block cancellation.
template <class Body>
auto guarded(const char* call, Body&& body) noexcept {
  current_call = call;
  const InsideCall inside;
  const CancellationBlocked uncancelled(mapped_table.program_cancels);
  const HiddenFromTsan hidden;
  try {
    return body(runtime());
  } catch (const std::exception& error) {
    fail_job(call, error);
  }
}

// For the few calls that need no runtime.
template <class Body>
auto guarded_any_time(const char* call, Body&& body) noexcept {
  const CancellationBlocked uncancelled(mapped_table.program_cancels);
  const HiddenFromTsan hidden;
  try {
    return body();
  } catch (const std::exception& error) {
    fail_job(call, error);
  }
}

[[gnu::always_inline]] inline ContextId id_of(shmem_ctx_t ctx) {
  return ContextId{reinterpret_cast<uintptr_t>(ctx)};
}

}  // namespace transom::api
