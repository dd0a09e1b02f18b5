// The wait and test calls, without their types.
#pragma once

#include <type_traits>

#include "core/process.h"
#include "core/wait_set.h"

namespace transom::api {

// As the program gave it. It points to the values, so it lives for one call.
struct Watch {
  WaitSet set;  // but for its comparison
  int cmp;
  const char* name;
};

template <class Type>
Watch watch(const Type* words, size_t count, const int* status, int cmp, const Type& value,
            const char* name = "ivars") {
  return {
      {words, count, status, &value, false, sizeof(Type), std::is_signed_v<Type>, {}}, cmp, name};
}

template <class Type>
Watch watch_one(const Type* word, int cmp, const Type& value, const char* name = "ivar") {
  return watch(word, 1, nullptr, cmp, value, name);
}

template <class Type>
Watch watch_each(const Type* words, size_t count, const int* status, int cmp, const Type* values) {
  return {
      {words, count, status, values, true, sizeof(Type), std::is_signed_v<Type>, {}}, cmp, "ivars"};
}

void wait_all(const char* call, const Watch& watch) noexcept;
size_t wait_any(const char* call, const Watch& watch) noexcept;
size_t wait_some(const char* call, const Watch& watch, size_t* indices) noexcept;

int test_all(const char* call, const Watch& watch) noexcept;
size_t test_any(const char* call, const Watch& watch) noexcept;
size_t test_some(const char* call, const Watch& watch, size_t* indices) noexcept;

// Of one word: returns the value that ended the wait.
uint64_t wait_for_value(const char* call, const Watch& watch) noexcept;

// Throws unless they are symmetric and aligned. `count` is not 0.
void check_words(Runtime& runtime, const char* name, const void* words, size_t count, size_t width);

}  // namespace transom::api
