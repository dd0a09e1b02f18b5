// What the tests that every PE runs have in common.
#pragma once

#include <gtest/gtest.h>
#include <shmem.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/owned.h"

namespace transom::test {

using Data = std::vector<uint8_t>;

inline int me() { return shmem_my_pe(); }
inline int pes() { return shmem_n_pes(); }
inline int next_pe() { return (me() + 1) % pes(); }
inline int previous_pe() { return (me() + pes() - 1) % pes(); }

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// A count of repetitions, cut to API_TEST_PERCENT of itself for slow machines.
inline int scaled(int count) {
  const std::string percent = variable("API_TEST_PERCENT");
  return percent.empty() ? count : std::max(1, count * std::stoi(percent) / 100);
}

// A zeroed array in the heap. Both ends of its life are barriers.
template <class Element>
class Symmetric : Immovable {
 public:
  explicit Symmetric(size_t count = 1)
      : data_(static_cast<Element*>(shmem_calloc(count, sizeof(Element)))) {
    if (data_ == nullptr) throw std::bad_alloc();
  }
  ~Symmetric() { shmem_free(data_); }

  Element* data() const { return data_; }
  Element& operator[](size_t index) const { return data_[index]; }

 private:
  Element* data_;
};

// Bytes that differ for each `seed`, and repeat at no power of two.
Data pattern(size_t size, size_t seed);

testing::AssertionResult holds(const void* actual, std::span<const uint8_t> expected);

// Sizes on both sides of everything that changes how a transfer travels, smallest first.
const std::vector<size_t>& telling_sizes();

// A few of those: one for each protocol.
const std::vector<size_t>& typical_sizes();

// A context whose PE numbers run backwards, so that a call which ignores it goes astray.
class ReversedContext : Immovable {
 public:
  explicit ReversedContext(long options = 0);
  ~ReversedContext();

  shmem_ctx_t get() const { return ctx_; }
  shmem_team_t team() const { return team_; }
  static int rank_of(int pe) { return pes() - 1 - pe; }

 private:
  shmem_team_t team_ = SHMEM_TEAM_INVALID;
  shmem_ctx_t ctx_ = SHMEM_CTX_INVALID;
};

}  // namespace transom::test
