// The symmetric memory through which a group's members signal each other, and its two protocols:
// rounds and relays. A PE polls only its own sync buffer, and writes to others by store or by put
// with signal, so no remote atomic is needed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/bytes.h"
#include "collective/flag_wait.h"
#include "collective/layout.h"
#include "collective/sync_schedule.h"
#include "collective/transfers.h"
#include "memory/segment.h"

namespace transom {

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

// The part of a round's result that this PE keeps: `count` blocks, which go to `to` side by side.
struct Kept {
  std::byte* to = nullptr;
  size_t size = 0;  // of a block
  size_t count = 1;
  size_t offset = 0;  // of the first block in the result
  size_t stride = 0;
};

// It is the task of the round that is under way. A round takes about 100 ns on one host, where a
// coroutine's frame would show, so it follows a list of steps instead.
class SyncBuffer final : public Task, Immovable {
 public:
  SyncBuffer(const SymmetricMemory& memory, const Layout& layout, int members, SyncSite site,
             GroupMonitor& monitor, Transfers& transfers);

  // A round replaces the first `size` bytes of value() with the combination of all members' values,
  // in a fixed order. No member leaves before all have entered, and each then sees the others'
  // earlier stores.
  Async<> round(size_t size, Combine combine, Kept kept) {
    monitor_.check_members();
    monitor_.enter_round(++rounds_);
    return start(all_steps_, size, combine, kept);
  }
  std::byte* value() { return value_.data(); }
  size_t capacity() const { return geometry_.capacity; }

  // Rounds without a value: of all members, of this host's, and of the hosts' leaders.
  Async<> sync() { return round(0, nullptr, {}); }
  Async<> sync_host() { return start(host_steps_, 0, nullptr, {}); }
  Async<> sync_leaders() { return start(leader_steps_, 0, nullptr, {}); }

  // sync_host() as the first step of a collective that goes on to a round of all members.
  Async<> enter_host();

  // For data of any size. Sends `data` to `landing` on world PE hop.to once that PE reaches the
  // same step, and waits until hop.from has filled the local `landing`. A schedule must follow a
  // round, and may have at most relay_steps() steps.
  Async<> relay(int step, Hop hop, std::span<const std::byte> data, Address landing);
  static int relay_steps(int members);

  // An 8-byte `landing` for relay(). The user must reset it to zero.
  Address spare_word() const;

  // Zeroes the buffer for reuse by another group. Not collective: all messages to it have arrived.
  void erase();

  Status advance() override;
  std::string describe() const override;
  void review(Clock::duration waited) override;
  // wait_for() the round, compiled as one function with advance().
  void wait(Progress& progress);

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

  struct Step {
    // All but the first wait for the port's next message, and then:
    enum class Kind : uint8_t {
      send,
      combine,   // combine the value with it
      replace,   // replace the value by it
      keep,      // leave it for the exchange's last step
      exchange,  // combine the value with all that the exchange has received
    };

    Kind kind;
    Port* port;
    Exchange<Port>* exchange = nullptr;
  };

  Level<Port> connect(const Level<SyncLink>& level, std::span<const int> pes, int first_port) const;
  static void plan_up(Level<Port>& level, std::vector<Step>& steps);
  static void plan_down(Level<Port>& level, std::vector<Step>& steps);

  Async<> start(std::span<const Step> steps, size_t size, Combine combine, Kept kept) {
    next_ = steps.data();
    end_ = next_ + steps.size();
    size_ = size;
    combine_ = combine;
    kept_ = kept;
    return Async<>(this);
  }
  void take_message(const Step& step);
  Task* send(Port& port);
  void combine_exchange(Exchange<Port>& exchange);

  size_t cell_offset(uint64_t sequence) const { return sequence % 2 * geometry_.cell_size; }
  std::byte* latest_cell(const Port& port) const { return port.inbox + cell_offset(port.received); }
  uint64_t flag_for(uint64_t sequence) const;
  void discard(const Port& port);

  const SymmetricMemory& memory_;
  Transfers& transfers_;
  GroupMonitor& monitor_;
  SyncSite site_;
  std::byte* own_;
  SyncGeometry geometry_;
  Level<Port> within_;
  Level<Port> between_;  // empty unless this PE leads one of several hosts
  std::vector<Step> all_steps_;
  std::vector<Step> host_steps_;
  std::vector<Step> leader_steps_;
  uint64_t rounds_ = 0;

  // The round that is under way.
  const Step* next_ = nullptr;
  const Step* end_ = nullptr;
  Task* sending_ = nullptr;  // the step before, if that could not be finished at once
  size_t size_ = 0;
  Combine combine_ = nullptr;
  Kept kept_;
  FlagWait flag_wait_;
  std::array<std::byte, max_sync_value> value_;
};

}  // namespace transom
