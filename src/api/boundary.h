// The C boundary. No exception crosses it: a failure ends the job with a message that names the
// call.
#pragma once

#include <pshmem.h>

#include <exception>

#include "base/wait.h"
#include "core/mapped.h"
#include "core/process.h"

// GCC finds that a definition throws nothing and wants its alias to say so, which clang forbids.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

// Follows the definition of p<name>, and makes <name> a weak alias that a profiler may replace.
#define TRANSOM_ALIAS(name) \
  extern "C" decltype(p##name) name __attribute__((weak, alias("p" #name)))

namespace transom::api {

// Runs body(Runtime&). Blocking cancellation takes as long as a small call, so it is done only for
// a program that may cancel. A long wait, and a call on a socket, do it in any case.
template <class Body>
auto guarded(const char* call, Body&& body) noexcept {
  current_call = call;
  const InsideCall inside;
  const CancellationBlocked uncancelled(mapped_table.program_cancels);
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
