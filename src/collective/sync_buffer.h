// The symmetric memory through which a group's members signal each other, and its two protocols:
// rounds and relays. A PE polls only its own sync buffer, and writes to others by store or by put
// with signal, so no remote atomic is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/bytes.h"
#include "collective/layout.h"
#include "collective/sync_schedule.h"
#include "memory/segment.h"

namespace transom {

class Backoff;
class Context;
class GroupMonitor;
class Progress;
struct GroupResources;

// out = left (op) right, over `size` bytes of any alignment. `out` may be either operand.
using Combine = void (*)(std::byte* out, const std::byte* left, const std::byte* right,
                         size_t size);

// memcpy, inlined for the most common sizes. `size` may be 0, with any pointers.
inline void copy_value(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(uint64_t)) {
    std::memcpy(to, from, sizeof(uint64_t));
  } else if (size == sizeof(uint32_t)) {
    std::memcpy(to, from, sizeof(uint32_t));
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

// The location of a sync buffer. It has the same address on every member, and starts zeroed.
struct SyncSite {
  Address start;
  size_t size;
  bool borrowed;  // the program's pSync, which must be all zero again after each collective
};

// The size of a pSync, and of a split team's sync buffer.
inline constexpr size_t small_sync_size = 1280;
// Larger values are slower to copy through sync buffers than to read in place.
inline constexpr size_t max_sync_value = 2 * KiB;

// A header, and two cells for each port. A cell is a flag and a value. A flag holds a sequence
// number and the signature of the sender's call.
struct SyncGeometry {
  SyncGeometry(Shape shape, int members, size_t size);

  size_t header_size;
  size_t cell_size;
  size_t capacity;  // of a cell's value; at least 8
};

class SyncBuffer : Immovable {
 public:
  SyncBuffer(const GroupResources& resources, const Layout& layout, int members, SyncSite site,
             GroupMonitor& monitor);

  // A round replaces `value` with the combination of all members' values, in a fixed order. No
  // member leaves before all have entered, and each then sees the others' earlier stores.
  void round(std::span<std::byte> value, Combine combine);
  size_t capacity() const { return geometry_.capacity; }

  // Rounds without a value: of all members, of this host's, and of the hosts' leaders.
  void sync() { round({}, nullptr); }
  void sync_host();
  void sync_leaders();

  // sync_host() as the first step of a collective that goes on to a round of all members.
  void enter_host();

  // For data of any size. Sends `data` to `landing` on world PE hop.to once that PE reaches the
  // same step, and waits until hop.from has filled the local `landing`. A schedule must follow a
  // round, and may have at most relay_steps() steps.
  void relay(int step, Hop hop, std::span<const std::byte> data, Address landing);
  static int relay_steps(int members);

  // An 8-byte `landing` for relay(). The user must reset it to zero.
  Address spare_word() const;

  // Zeroes the buffer for reuse by another group. Not collective: all messages to it have arrived.
  void erase();

 private:
  // This PE's end of a SyncLink. The two ends send alternately or in pairs, so a sender's last
  // message but one has always been consumed, and two cells are enough.
  struct Port {
    int pe;
    std::byte* inbox;
    Address outbox;
    std::byte* mapped_outbox;
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  Level<Port> connect(const Level<SyncLink>& level, std::span<const int> pes, int first_port) const;

  void reduce_up(Level<Port>& level, std::span<std::byte> value, Combine combine);
  void broadcast_down(Level<Port>& level, std::span<const std::byte> value);
  void exchange_values(Exchange<Port>& exchange, std::span<std::byte> value, Combine combine);

  size_t cell_offset(uint64_t sequence) const { return sequence % 2 * geometry_.cell_size; }
  void send(Port& end, std::span<const std::byte> value);
  const std::byte* receive(Port& end);
  void discard(Port& end, size_t size);

  void signal(int pe, Address flag, uint64_t value, Address landing,
              std::span<const std::byte> data);
  uint64_t flag_for(uint64_t sequence) const;
  void await(const std::byte* flag, uint64_t value, int pe);
  [[gnu::noinline]] void await_long(const std::byte* flag, uint64_t value, int pe,
                                    Backoff& backoff);
  void consume(size_t flag, int pe);

  const SymmetricMemory& memory_;
  Progress& progress_;
  Context& context_;
  GroupMonitor& monitor_;
  SyncSite site_;
  std::byte* own_;
  SyncGeometry geometry_;
  Level<Port> within_;
  Level<Port> between_;  // empty unless this PE leads one of several hosts
  bool between_hosts_;
  uint64_t rounds_ = 0;
};

}  // namespace transom
