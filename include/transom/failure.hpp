// Part of shmemx.hpp: how it reports a failure, and when a destructor may call the library.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <exception>

#include "../shmemx.h"

// A PE may call exit() alone, so its static destructors must not wait for the others.
extern "C" TRANSOM_API bool transom_is_exiting() noexcept;

namespace shmemx::detail {

// As a default argument, the place of the program's call. Clang 14 has no std::source_location.
struct site {
  TRANSOM_INLINE site(const char* path = __builtin_FILE(), int number = __builtin_LINE())
      : file(path), line(number) {}

  const char* file;
  int line;
};

// Ends the job with a message in the library's form.
[[noreturn, gnu::cold, gnu::noinline, gnu::format(printf, 2, 3)]] inline void fail(
    site where, const char* format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  const char* slash = std::strrchr(where.file, '/');
  std::fprintf(stderr, "transom: PE %d: %s (called at %s:%d)\n", shmem_my_pe(), text,
               slash != nullptr ? slash + 1 : where.file, where.line);
  shmem_global_exit(1);
}

#ifdef __cpp_exceptions
[[noreturn]] void raise(const auto& error, site = {}) { throw error; }

// The library cannot be unwound, and the items behind the one that threw would be lost.
TRANSOM_INLINE void run_handler(const auto& body, const site& where) noexcept {
  constexpr const char* format =
      "shmemx::queue: the handler threw an exception (%s); catch it inside the handler";
  try {
    body();
  } catch (const std::exception& error) {
    fail(where, format, error.what());
  } catch (...) {
    fail(where, format, "not a std::exception");
  }
}
#else
[[noreturn]] void raise(const auto& error, site where = {}) { fail(where, "%s", error.what()); }

TRANSOM_INLINE void run_handler(const auto& body, const site&) noexcept { body(); }
#endif

// The run of OpenSHMEM in which something was made. Its shmem_finalize releases all that a
// destructor would, and a later run may give the same handle to something else.
struct generation {
  bool is_current() const noexcept { return number != 0 && number == shmemx_query_generation(); }

  uint64_t number = shmemx_query_generation();
};

}  // namespace shmemx::detail
