// The queue in shared memory through which one PE sends fragments to a neighbour. It lies in the
// receiver's memory, and starts as zeros. One thread at a time uses each end.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "base/bytes.h"

namespace transom {

class MessageRing {
 public:
  static constexpr size_t longest_fragment = 8 * KiB;

  // The slot of a short fragment holds its data too, so that one cache line carries it all.
  struct alignas(cache_line) Slot {
    static constexpr uint32_t ready = UINT32_MAX;  // as a size

    std::atomic<uint32_t> number;  // counted from 1
    uint32_t size;
    uint64_t group;
    uint64_t signature;
    std::array<std::byte, cache_line - 24> data;
  };

  class Writer;
  class Reader;

 private:
  static constexpr uint32_t slot_count = 128;
  static constexpr uint32_t data_size = 8 * longest_fragment;

  // How much has been written, or read. Both counts wrap around.
  struct alignas(8) Position {
    uint32_t slots;
    uint32_t bytes;

    // Passes the room for a long fragment, and returns its offset. It does not wrap.
    uint32_t take(size_t size) {
      const auto room = static_cast<uint32_t>(round_up(size, cache_line));
      if (bytes % data_size + room > data_size) bytes += data_size - bytes % data_size;
      return std::exchange(bytes, bytes + room) % data_size;
    }
  };

  static bool fits_slot(size_t size) { return size <= sizeof(Slot::data); }

  std::array<Slot, slot_count> slots_;
  std::array<std::byte, data_size> data_;
  // A CPU fetches cache lines in pairs.
  alignas(2 * cache_line) std::atomic<Position> read_;
};

class MessageRing::Writer {
 public:
  explicit Writer(MessageRing& ring) : ring_(ring) {}

  // These return false if the ring is full.
  [[gnu::always_inline]] bool add_fragment(uint64_t group, uint64_t signature,
                                           std::span<const std::byte> bytes) {
    Position end{written_.slots + 1, written_.bytes};
    std::byte* to =
        fits_slot(bytes.size()) ? slot().data.data() : &ring_.data_[end.take(bytes.size())];
    if (!has_room(end)) return false;
    copy_value(to, bytes.data(), bytes.size());
    publish(end, group, signature, static_cast<uint32_t>(bytes.size()));
    return true;
  }

  bool add_ready(uint64_t group) {
    const Position end{written_.slots + 1, written_.bytes};
    if (!has_room(end)) return false;
    publish(end, group, 0, Slot::ready);
    return true;
  }

 private:
  Slot& slot() const { return ring_.slots_[written_.slots % slot_count]; }

  bool has_room(Position end) {
    const auto fits = [&] {
      return end.slots - read_.slots <= slot_count && end.bytes - read_.bytes <= data_size;
    };
    if (fits()) return true;
    read_ = ring_.read_.load(std::memory_order_acquire);  // pairs with Reader::take()
    return fits();
  }

  // Release: publishes the fragment, and the program's earlier stores, to Reader::has_slot().
  void publish(Position end, uint64_t group, uint64_t signature, uint32_t size) {
    Slot& next = slot();
    next.size = size;
    next.group = group;
    next.signature = signature;
    next.number.store(end.slots, std::memory_order_release);
    written_ = end;
    // A root that runs ahead would otherwise stall on each slot in turn.
    prefetch_for_store(&ring_.slots_[(end.slots + 2) % slot_count]);
  }

  MessageRing& ring_;
  Position written_{};
  Position read_{};  // when it last looked
};

class MessageRing::Reader {
 public:
  explicit Reader(MessageRing& ring) : ring_(ring) {}

  // Any thread may ask.
  bool has_slot() const {
    const uint32_t slots = slots_.load(std::memory_order_relaxed);
    return ring_.slots_[slots % slot_count].number.load(std::memory_order_acquire) == slots + 1;
  }

  const Slot& slot() const {
    return ring_.slots_[slots_.load(std::memory_order_relaxed) % slot_count];
  }

  // Calls use(data) for that slot, and then frees it.
  template <class Use>
  [[gnu::always_inline]] void take(Use&& use) {
    const Slot& next = slot();
    const size_t size = next.size == Slot::ready ? 0 : next.size;
    Position read{slots_.load(std::memory_order_relaxed) + 1, bytes_};
    use(std::span(fits_slot(size) ? next.data.data() : &ring_.data_[read.take(size)], size));
    slots_.store(read.slots, std::memory_order_relaxed);
    bytes_ = read.bytes;
    ring_.read_.store(read, std::memory_order_release);
  }

 private:
  MessageRing& ring_;
  std::atomic<uint32_t> slots_ = 0;
  uint32_t bytes_ = 0;
};

}  // namespace transom
