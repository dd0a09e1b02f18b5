// Runs a scenario's threads under Relacy, which tries their interleavings and lets a load return
// any recent value that the C++ memory model allows.
//
// The code under test is not adapted to it. Clang's -fsanitize=thread makes a call of each access
// to memory, and hooks.cpp answers those calls in ThreadSanitizer's place.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::model {

inline constexpr unsigned thread_count = 3;

// It is made anew for each execution. Its constructor happens before every thread, and finish()
// after them. An execution fails at a data race, a false expect(), or a wait that never ends.
class Scenario {
 public:
  virtual ~Scenario() = default;
  virtual void run(unsigned thread) = 0;
  virtual void finish() {}
};

void expect(bool holds, const char* what);

// Lets the other threads run. Every waiting loop must call it.
void yield();

template <class Done>
void await(Done&& done) {
  while (!done()) yield();
}

struct Search {
  Scenario* (*make)();
  unsigned preemptions;        // first every execution with up to so many
  unsigned random_executions;  // and then these, with any number
  // The atomic operations that return to these addresses get no more than this order.
  std::span<const uintptr_t> weakened;
  std::memory_order weaker;
};

// Prints the number of executions, or else the one that failed. Returns whether all passed.
bool explore(const Search& search);

// The rest is for the hooks. Each `site` is the address that a hook returns to.

void access(const void* start, size_t size, bool writes, uintptr_t site);

// The allocator orders the next use of this memory behind its last.
void forget(const void* start, size_t size);

struct AtomicAccess {
  void* word;
  size_t size;
  std::memory_order order;
  uintptr_t site;
};

uint64_t load(const AtomicAccess& access);
void store(const AtomicAccess& access, uint64_t value);
// These two return the old value.
uint64_t update(const AtomicAccess& access, uint64_t (*combine)(uint64_t old, uint64_t operand),
                uint64_t operand);
uint64_t compare_swap(const AtomicAccess& access, uint64_t compare, uint64_t value,
                      std::memory_order on_failure);
void fence(std::memory_order order, uintptr_t site);

// The running thread's copy of a thread_local variable. A null `initial` stands for zeros.
void* own_copy(const void* variable, size_t size, const void* initial);

}  // namespace transom::model
