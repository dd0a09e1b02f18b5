// Counts one thread's calls by their place in the program, and times some of them.
//
// Reading the clock takes longer than a mapped put, so of a site's quick calls only a random sample
// is timed. Large transfers are always timed, and so is a call's time after `slow_since`.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "base/bytes.h"
#include "collective/members.h"
#include "debug/source_lines.h"
#include "profile/call_kind.h"
#include "progress/wait.h"

namespace transom {

// A sum with one writer. It is atomic because a thread may still run when its process finalizes.
class Tally {
 public:
  void add(uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  void clear() { value_.store(0, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// The events that a PE's threads may still add to the trace. Short calls get half, so that one
// tight loop leaves room for the long calls after it.
struct TraceRoom {
  std::atomic<int64_t> short_calls = 0;
  std::atomic<int64_t> long_calls = 0;
};

class Recorder : Immovable {
 public:
  struct alignas(cache_line) Site {
    const void* caller = nullptr;  // the return address
    const char* call = nullptr;
    Site* next = nullptr;  // in its bucket
    Tally count;
    Tally bytes;
    Tally nanoseconds;
    uint32_t countdown = 1;  // calls until the next sample
    uint32_t interval = 1;   // calls that the next sample stands for
    CallKind kind{};
    CodeAddress code;  // since its library may be unloaded before the end
  };

  struct PeerTraffic {
    Tally calls;
    Tally sent;
    Tally fetched;
    Tally in_collectives;  // sent, less what by_triplet_ holds
  };

  struct Event {
    const Site* site;
    Clock::time_point start;
    Clock::duration length;
  };

  // Transfers by the number of bits in their size.
  using Sizes = std::array<Tally, 65>;

  Recorder(int pes, TraceRoom& trace_room);

  // Forgets all that was recorded. Its thread must not be in a call.
  void reset(int pes);

  // Null until add_site() has been called for it.
  [[gnu::always_inline]] Site* find_site(const void* caller, const char* call) {
    Site* site = bucket_of(caller);
    while (site != nullptr && (site->caller != caller || site->call != call)) site = site->next;
    return site;
  }
  Site& add_site(const void* caller, const char* call, CallKind kind);

  // Returns this recorder if end() must follow. A call from a queue's handler is only counted,
  // since its time is part of the call that runs the handler.
  [[gnu::always_inline]] Recorder* begin(Site& site, size_t bytes) noexcept {
    site.count.add(1);
    site.bytes.add(bytes);
    if (open_ != nullptr) [[unlikely]] {
      return nullptr;
    }
    open_ = &site;
    slow_since = {};
    if (bytes >= large_transfer) [[unlikely]] {
      return start_clock(1);
    }
    if (--site.countdown == 0) [[unlikely]] {
      return start_sample();
    }
    return this;
  }

  [[gnu::always_inline]] void end() noexcept {
    if (weight_ != 0 || slow_since != Clock::time_point{}) [[unlikely]] {
      return stop_clock();
    }
    open_ = nullptr;
  }

  // For a one-sided call to the world's `pe`.
  [[gnu::always_inline]] void count_transfer(CallKind kind, size_t bytes, unsigned pe) {
    PeerTraffic& peer = peers_[pe];
    peer.calls.add(1);
    (is_inbound(kind) ? peer.fetched : peer.sent).add(bytes);
    sizes_[std::bit_width(bytes)].add(1);
  }

  // A collective takes `bytes` of this PE's to each of these.
  void count_collective(const Members& members, size_t bytes);

  // Any thread may call these. The events' sites are among those of a later sites().
  std::vector<Event> events() const;
  std::vector<const Site*> sites() const;
  const std::vector<PeerTraffic>& peers() const { return peers_; }
  std::vector<uint64_t> sent_in_collectives() const;  // by PE
  const Sizes& sizes() const { return sizes_; }

 private:
  static constexpr size_t large_transfer = 64 * KiB;

  // Two calls are at least 4 bytes apart.
  Site*& bucket_of(const void* caller) {
    return buckets_[reinterpret_cast<uintptr_t>(caller) / 4 % buckets_.size()];
  }

  // The first two return this, so that begin() can jump to them and needs no stack frame.
  Recorder* start_sample() noexcept;
  Recorder* start_clock(uint32_t weight) noexcept;
  void stop_clock() noexcept;
  void trace(Clock::time_point start, Clock::duration length);

  Site* open_ = nullptr;
  uint32_t weight_ = 0;  // how many calls the open one's time stands for; 0 if it is not timed
  Clock::time_point start_;
  Clock::duration clock_cost_;
  uint64_t random_ = 0x9e3779b97f4a7c15;
  TraceRoom& trace_room_;
  std::vector<PeerTraffic> peers_;
  Sizes sizes_;
  std::array<Site*, 1024> buckets_{};

  mutable std::mutex mutex_;  // for adding to these, and for other threads' reading
  std::deque<Site> sites_;
  std::vector<Event> events_;
  std::map<Triplet, Tally> by_triplet_;  // so that a large team costs no more than a small one
};

}  // namespace transom
