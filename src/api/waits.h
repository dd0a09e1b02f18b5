// The wait and test calls, without their types.
#pragma once

#include <type_traits>

#include "runtime/process.h"
#include "runtime/wait_set.h"

namespace transom::api {

// The program's arguments, not yet checked. It points to the values, so it is valid for one call.
struct WaitArguments {
  WaitSet set;  // `comparison` is filled in later, from `cmp`
  int cmp;
  const char* name;
};

template <class Type>
WaitArguments watch(const Type* words, size_t count, const int* status, int cmp, const Type& value,
                    const char* name = "ivars") {
  return {
      {words, count, status, &value, false, sizeof(Type), std::is_signed_v<Type>, {}}, cmp, name};
}

template <class Type>
WaitArguments watch_one(const Type* word, int cmp, const Type& value, const char* name = "ivar") {
  return watch(word, 1, nullptr, cmp, value, name);
}

template <class Type>
WaitArguments watch_each(const Type* words, size_t count, const int* status, int cmp,
                         const Type* values) {
  return {
      {words, count, status, values, true, sizeof(Type), std::is_signed_v<Type>, {}}, cmp, "ivars"};
}

void wait_all(const char* call, const WaitArguments& watch) noexcept;
size_t wait_any(const char* call, const WaitArguments& watch) noexcept;
size_t wait_some(const char* call, const WaitArguments& watch, size_t* indices) noexcept;

int test_all(const char* call, const WaitArguments& watch) noexcept;
size_t test_any(const char* call, const WaitArguments& watch) noexcept;
size_t test_some(const char* call, const WaitArguments& watch, size_t* indices) noexcept;

// Waits on one word, and returns the value that ended the wait.
uint64_t wait_for_value(const char* call, const WaitArguments& watch) noexcept;

// Throws unless the words are symmetric and aligned. `count` must not be 0.
void check_words(Runtime& runtime, const char* name, const void* words, size_t count, size_t width);

}  // namespace transom::api
