// What runtime/lock.cpp uses of a PE and its context, for a job whose PEs all have each other's
// memory mapped. The headers in the folders beside this one put it in the real classes' place.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "base/atomic.h"
#include "base/bytes.h"
#include "base/mode.h"
#include "memory-model/checker/checker.h"
#include "memory/segment.h"
#include "progress/wait.h"

namespace transom {

// One word of each PE.
class LockWords {
 public:
  std::byte* mapped(Address address, int pe) {
    return reinterpret_cast<std::byte*>(&words_.at(pe)) + address.offset;
  }

 private:
  std::array<uint64_t, model::thread_count> words_{};
};

// The real one's route to mapped memory.
class Context {
 public:
  explicit Context(LockWords& memory) : memory_(memory) {}

  void atomic(Address word, const Atomic& atomic, void* old, int pe, Mode /*mode*/) {
    execute(atomic, memory_.mapped(word, pe), old);
  }
  void notify(Address word, const Atomic& update, int pe) {
    atomic(word, update, nullptr, pe, Mode::blocking);
  }
  static bool busy() { return false; }

  // These leave out the real fences. Relacy takes such a fence for stronger than it is, which
  // would hide an ordering that the lock lacks.
  static void quiet() {}
  static void quiet_except(int /*pe*/) {}

 private:
  LockWords& memory_;
};

// No PE fails, and no wait is long enough for a report.
class LocalPe final : Progress {
 public:
  LocalPe(LockWords& memory, int pe) : Progress(false), memory_(memory), pe_(pe) {}

  int pe() const { return pe_; }
  static int pes() { return model::thread_count; }
  LockWords& memory() { return memory_; }
  Progress& progress() { return *this; }

  LocalPe& membership() { return *this; }
  static void check(int /*pe*/) {}
  static std::vector<int> failed_pes() { return {}; }

  LocalPe& control() { return *this; }
  LocalPe& host_map() { return *this; }
  static std::string name_of(int /*pe*/) { return ""; }

 private:
  void announce_background(bool /*at_once*/) override {}
  bool sleep(std::chrono::nanoseconds /*time*/) override {
    model::yield();
    return false;
  }
  bool poll_connections(Poll /*poll*/) override { return false; }
  bool take_over() override { return false; }
  void hand_back() noexcept override {}

  LockWords& memory_;
  int pe_;
};

using ControlPayload = std::array<std::byte, sizeof(uint64_t)>;

inline int read_word(LocalPe& /*control*/, int /*pe*/, Address /*word*/) { return 0; }

template <class... Arguments>
void ask_each(const Arguments&... /*arguments*/) {}

}  // namespace transom
