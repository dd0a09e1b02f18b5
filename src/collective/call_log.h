// A PE's record of its latest calls in one group, from which other PEs explain a mismatch. The
// group's own thread writes it, and any may read it.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "collective/collective_call.h"

namespace transom {

// Calls are numbered from 1. A signature has the low bits of its call's number, and a hash of that
// call and all earlier ones. So a mismatch is caught even if no message of that call was looked at.
inline constexpr uint64_t call_number_bits = 0xffff;

// The number with those low bits that is nearest to `near`.
inline uint64_t call_number(uint64_t bits, uint64_t near) {
  return near + static_cast<uint64_t>(static_cast<int16_t>(bits - near));
}

struct CallRecord {
  uint64_t number = 0;  // 0 if the call is not known
  uint64_t signature = 0;
  std::array<char, 96> text{};  // "shmem_long_broadcast with a count of 3 and the root 0"
};

class CallLog {
 public:
  // After so many calls in which some members need not wait, all synchronise. That bounds how far a
  // PE gets ahead, and so the memory for its early messages and the length of this log.
  static constexpr unsigned longest_lead = 256;

  // The program has made a call. A nonblocking one may begin much later.
  uint64_t count_call() {
    made_.store(made() + 1, std::memory_order_relaxed);
    return made();
  }

  // Returns the call's signature. Release: pairs with begun().
  [[gnu::always_inline]] uint64_t begin(const CollectiveCall& call, uint64_t previous_signature) {
    const uint64_t number = begun() + 1;
    const uint64_t hash = mix_in(
        mix_in(previous_signature, call.routine + static_cast<uint64_t>(call.root)), call.count);
    const uint64_t signature = (hash & ~call_number_bits) | (number & call_number_bits);
    Entry& entry = entries_[number % entries_.size()];
    __atomic_store_n(&entry.signature, signature, __ATOMIC_RELAXED);
    release_fence();  // pairs with find(): whoever reads a new field also sees the new signature
    __atomic_store_n(&entry.name, call.name, __ATOMIC_RELAXED);
    __atomic_store_n(&entry.count, call.count, __ATOMIC_RELAXED);
    __atomic_store_n(&entry.root, call.root, __ATOMIC_RELAXED);
    begun_.store(number, std::memory_order_release);
    return signature;
  }

  uint64_t made() const { return made_.load(std::memory_order_relaxed); }
  uint64_t begun() const { return begun_.load(std::memory_order_acquire); }

  CallRecord find(uint64_t number) const;

  // Messages sent, less messages received. In a correct job the sum of all is 0 at the end.
  void count_messages(int64_t change) {
    balance_.store(balance() + change, std::memory_order_relaxed);
  }
  int64_t balance() const { return balance_.load(std::memory_order_relaxed); }

 private:
  // No std::atomic, which would be cleared: a group that makes few calls touches few pages.
  struct Entry {
    uint64_t signature;
    const char* name;
    size_t count;
    int root;
  };

  std::atomic<uint64_t> made_ = 0;
  std::atomic<uint64_t> begun_ = 0;
  std::atomic<int64_t> balance_ = 0;
  std::array<Entry, 2 * longest_lead> entries_;
};

}  // namespace transom
