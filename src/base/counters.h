// What TRANSOM_STATS prints. The mapped route counts nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace transom {

enum class Counter : uint8_t {
  verbs_bytes,    // bytes that this PE's work requests wrote, read or sent
  work_requests,  // posted to send queues
  completions,    // of those work requests
  registrations,  // calls that registered memory
  bounce_bytes,   // copied through the bounce ring
  queue_pairs,    // created
  tcp_bytes,      // sent over TCP
  socket_sends,   // system calls that sent
  connections,    // persistent socket connections
  messages,       // requests of the assisted route
  rendezvous,     // transfers that this PE started by handshake
  staged_bytes,   // copied into or out of staging
  leases_granted,
  leases_revoked,
  gpu_bytes,  // copied by the CUDA driver
};

inline constexpr size_t counter_count = static_cast<size_t>(Counter::gpu_bytes) + 1;

std::optional<Counter> counter_named(std::string_view name);

// Updates are relaxed, because no other memory access depends on a counter.
class Counters {
 public:
  explicit Counters(bool enabled) : enabled_(enabled) {}

  bool enabled() const { return enabled_; }

  void add(Counter counter, uint64_t amount = 1) {
    if (!enabled_) [[likely]] {
      return;
    }
    values_[static_cast<size_t>(counter)].fetch_add(amount, std::memory_order_relaxed);
  }

  void clear(Counter counter) { values_[static_cast<size_t>(counter)] = 0; }

  uint64_t operator[](Counter counter) const {
    return values_[static_cast<size_t>(counter)].load(std::memory_order_relaxed);
  }

  // "verbs_bytes=0 work_requests=0 ..."
  std::string line() const;

 private:
  bool enabled_;
  std::array<std::atomic<uint64_t>, counter_count> values_{};
};

}  // namespace transom
