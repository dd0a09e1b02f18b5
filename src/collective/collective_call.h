// A call of a collective. Its routine, count and root must be the same on every member.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include "progress/wait.h"

namespace transom {

// A collective's public name, and its hash, computed at compile time.
struct Routine {
  consteval Routine(const char* name) : name(name) {
    for (; *name != '\0'; ++name) hash = (hash ^ static_cast<uint8_t>(*name)) * 0x100000001b3;
  }

  const char* name;
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
};

// Every bit of `value` reaches the high bits of the result.
constexpr uint64_t mix_in(uint64_t hash, uint64_t value) {
  return (std::rotl(hash, 29) ^ value) * 0x9e3779b97f4a7c15;
}

struct CollectiveCall {
  static constexpr size_t no_count = SIZE_MAX;
  static constexpr int no_root = -1;

  uint64_t routine;  // the routine's hash, mixed with other arguments that must agree
  size_t count = no_count;
  int root = no_root;
  size_t size = 0;                  // about how many bytes each member gets
  const char* name = current_call;  // for reports only
};

}  // namespace transom
