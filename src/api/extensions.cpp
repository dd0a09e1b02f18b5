// The calls of shmemx.h for registration and counters.
#include <shmemx.h>

#include "api/arguments.h"
#include "api/boundary.h"
#include "base/error.h"
#include "base/log.h"

using namespace transom;
using namespace transom::api;

static_assert(SHMEMX_GRANT_NONE == static_cast<int>(Grant::unregistered) &&
              SHMEMX_GRANT_PINNED == static_cast<int>(Grant::pinned) &&
              SHMEMX_GRANT_ON_DEMAND == static_cast<int>(Grant::on_demand) &&
              SHMEMX_GRANT_STAGED == static_cast<int>(Grant::staged));

namespace transom::api {
namespace {

// Logs a failure and returns 1. Registration only saves time, so the program can continue.
template <class Body>
int refusable(const char* call, Body&& body) noexcept {
  return guarded(call, [&](Runtime& runtime) {
    try {
      body(runtime);
      return 0;
    } catch (const Error& error) {
      log_line(runtime.local().pe(), concat(call, ": ", error.what()));
      return 1;
    }
  });
}

bool wants_on_demand(long flags, const Settings& settings) {
  constexpr long both = SHMEMX_REGISTER_PINNED | SHMEMX_REGISTER_ON_DEMAND;
  check_flags("flags", flags, both, "one of SHMEMX_REGISTER_PINNED and SHMEMX_REGISTER_ON_DEMAND");
  if (flags == both) {
    fail("flags has both SHMEMX_REGISTER_PINNED and SHMEMX_REGISTER_ON_DEMAND; choose one");
  }
  if (flags == 0) return settings.registration == RegistrationPolicy::on_demand;
  return flags == SHMEMX_REGISTER_ON_DEMAND;
}

}  // namespace
}  // namespace transom::api

int pshmemx_buffer_register(void* buffer, size_t size, long flags) {
  return refusable("shmemx_buffer_register", [&](Runtime& runtime) {
    const bool on_demand = wants_on_demand(flags, runtime.settings());
    check_not_null("buffer", buffer);
    if (size == 0 || size > UINTPTR_MAX - reinterpret_cast<uintptr_t>(buffer)) {
      fail("size is ", size, "; pass the buffer's length in bytes");
    }
    runtime.local().register_buffer({static_cast<std::byte*>(buffer), size}, on_demand);
  });
}
TRANSOM_ALIAS(shmemx_buffer_register);

int pshmemx_buffer_release(void* buffer) {
  return refusable("shmemx_buffer_release",
                   [&](Runtime& runtime) { runtime.local().release_buffer(buffer); });
}
TRANSOM_ALIAS(shmemx_buffer_release);

int pshmemx_query_grant(const void* address) {
  return guarded("shmemx_query_grant", [&](Runtime& runtime) {
    return static_cast<int>(runtime.local().grant_at(address));
  });
}
TRANSOM_ALIAS(shmemx_query_grant);

int pshmemx_query_counter(const char* name, uint64_t* value) {
  return guarded("shmemx_query_counter", [&](Runtime& runtime) {
    check_not_null("name", name);
    check_not_null("value", value);
    const std::optional<Counter> counter = counter_named(name);
    if (!counter || !runtime.settings().stats) return 1;
    *value = runtime.local().counters()[*counter];
    return 0;
  });
}
TRANSOM_ALIAS(shmemx_query_counter);

uint64_t pshmemx_query_generation() { return generation(); }
TRANSOM_ALIAS(shmemx_query_generation);

// For shmemx.hpp.
extern "C" TRANSOM_API bool transom_is_exiting() noexcept { return is_exiting(); }
