// Where the messages of collectives meet their receives. A message arrives in one or more
// fragments, each with the signature of its sender's call. The caller holds the lock of the
// connection, unless it says otherwise.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/owned.h"

namespace transom {

// The memory of one message. No fragment spans both ranges.
struct Ranges {
  std::span<std::byte> first;
  std::span<std::byte> second{};

  static Ranges of(const void* start, size_t size) {
    return {{static_cast<std::byte*>(const_cast<void*>(start)), size}};
  }

  size_t size() const { return first.size() + second.size(); }

  // Afterwards `first` is empty only if both are.
  void drop(size_t size) {
    first = first.subspan(size);
    if (first.empty()) first = std::exchange(second, {});
  }
};

// What one PE sends to this one in one group, in order.
class Inbox : Immovable {
 public:
  // Has the next message stored in `to`. A fragment with another signature is never stored, so a
  // call that differs between PEs costs correct programs no further check.
  void post(uint64_t signature, Ranges to) {
    signature_ = signature;
    to_ = to;
    to_.drop(0);
    is_posted_.store(true, std::memory_order_relaxed);
    if (!backlog_.empty()) take_backlog();
  }

  // From now on it touches no posted memory, and drops what arrives.
  void close();

  // The signature of the first fragment that no receive has taken.
  std::optional<uint64_t> unclaimed() const;

  // These three need no lock. Acquire: pairs with landed().
  bool is_posted() const { return is_posted_.load(std::memory_order_acquire); }
  bool has_backlog() const { return has_backlog_.load(std::memory_order_relaxed); }
  uint64_t readies() const { return readies_.load(std::memory_order_relaxed); }

  // The sender has posted a receive for a long message of ours.
  void add_ready() { readies_.store(readies() + 1, std::memory_order_relaxed); }

  // A fragment begins. Its bytes follow in any mix of store() and landed().
  void begin(uint64_t signature, size_t size) {
    remaining_ = size;
    lands_ = backlog_.empty() && accepts({signature, size});
    if (!lands_) return keep(bytes_of(Fragment{signature, size}));
    if (size == 0) landed(0);
  }

  void store(std::span<const std::byte> bytes) {
    if (!lands_) {
      remaining_ -= bytes.size();
      return keep(bytes);
    }
    copy_value(to_.first.data(), bytes.data(), bytes.size());
    landed(bytes.size());
  }

  // Where the rest of the fragment belongs, once its receive is posted.
  std::span<std::byte> landing() const { return to_.first.first(lands_ ? remaining_ : 0); }

  void landed(size_t size) {
    to_.drop(size);
    if ((remaining_ -= size) != 0) return;
    lands_ = false;
    if (to_.first.empty()) is_posted_.store(false, std::memory_order_release);
  }

 private:
  struct Fragment {
    uint64_t signature;
    size_t size;
  };

  bool accepts(Fragment fragment) const {
    return is_posted() && fragment.signature == signature_ && fragment.size <= to_.first.size();
  }

  void keep(std::span<const std::byte> bytes);
  void take_backlog();

  std::atomic<bool> is_posted_ = false;
  bool lands_ = false;  // the arriving fragment goes straight to to_
  bool closed_ = false;
  uint64_t signature_ = 0;
  Ranges to_;
  size_t remaining_ = 0;  // of the arriving fragment
  std::atomic<uint64_t> readies_ = 0;

  // Fragments that came before their receive, each followed by its bytes, from taken_ on.
  std::vector<std::byte> backlog_;
  size_t taken_ = 0;
  std::atomic<bool> has_backlog_ = false;
};

// One PE's inboxes here, by group. A message may come before this PE has made its group.
class Inboxes {
 public:
  struct Unclaimed {
    uint64_t group;
    uint64_t signature;
  };

  std::shared_ptr<Inbox> find(uint64_t group);
  // For a group that ends. What it has left unclaimed stays, to be reported.
  void release(uint64_t group);
  std::optional<Unclaimed> unclaimed() const;

 private:
  std::map<uint64_t, std::shared_ptr<Inbox>> inboxes_;
};

}  // namespace transom
