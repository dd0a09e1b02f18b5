// The symmetric memory through which a group's members signal each other, and the two protocols
// that run on it. A PE polls only its own board, and writes to others by store or by put with
// signal: no remote atomic is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/bytes.h"
#include "core/sync_schedule.h"
#include "core/team_layout.h"
#include "memory/segment.h"

namespace transom {

class Backoff;
class Context;
class GroupMonitor;
class Node;
class Progress;

// out = left (op) right, over `size` bytes of any alignment. `out` may be either operand.
using Combine = void (*)(std::byte* out, const std::byte* left, const std::byte* right,
                         size_t size);

// memcpy, without its call for the sizes that most values have. `size` may be 0, with any pointers.
inline void copy_value(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(uint64_t)) {
    std::memcpy(to, from, sizeof(uint64_t));
  } else if (size == sizeof(uint32_t)) {
    std::memcpy(to, from, sizeof(uint32_t));
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

// Where a board lies: at the same place on every member, and zero at first.
struct BoardSite {
  Address start;
  size_t size;
  bool borrowed;  // the program's pSync, which must be all zero again after each collective
};

// The size of a pSync, and of a split team's board.
inline constexpr size_t small_board_size = 1280;
// Beyond this, copying a value through boards is slower than reading it where it lies.
inline constexpr size_t max_board_value = 2 * KiB;

// A header, and two cells for each port. A cell is a flag and a value. A flag holds a sequence
// number and the signature of the sender's call.
struct BoardGeometry {
  BoardGeometry(Shape shape, int members, size_t size);

  size_t header_size;
  size_t cell_size;
  size_t capacity;  // of a cell's value; at least 8
};

class Board : Immovable {
 public:
  Board(Node& node, Context& context, const Layout& layout, int members, BoardSite site,
        GroupMonitor& monitor);

  // A round: `value` becomes the combination of every member's, in one fixed order. No member
  // leaves before all have entered, and all then see the stores that each made before.
  void round(std::span<std::byte> value, Combine combine);
  size_t capacity() const { return geometry_.capacity; }

  // Rounds without a value: of all members, of this host's, and of the hosts' leaders.
  void sync() { round({}, nullptr); }
  void sync_host();
  void sync_leaders();

  // sync_host() as the first step of a collective that goes on to a round of all members.
  void enter_host();

  // For data of any size. Sends `data` to `landing` on world PE hop.to as soon as that PE is in the
  // same step, and waits until hop.from has filled `landing` here. A round must come before a
  // schedule's first step, and it has at most relay_steps().
  void relay(int step, Hop hop, std::span<const std::byte> data, Address landing);
  static int relay_steps(int members);

  // A landing place of 8 bytes. Whoever uses it leaves it zero.
  Address spare_word() const;

  // Makes the board fit for another group. Every message to it has been awaited, so this is local.
  void erase();

 private:
  // This PE's end of a link. The two ends send in turns or in pairs, so when one sends a message,
  // the other is done with the last but one: two cells are enough.
  struct End {
    int pe;
    std::byte* inbox;
    Address outbox;
    std::byte* mapped_outbox;
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  Level<End> connect(const Level<SyncLink>& level, std::span<const int> pes, int first_port) const;

  void rise(Level<End>& level, std::span<std::byte> value, Combine combine);
  void descend(Level<End>& level, std::span<const std::byte> value);
  void trade(Exchange<End>& exchange, std::span<std::byte> value, Combine combine);

  size_t cell_offset(uint64_t sequence) const { return sequence % 2 * geometry_.cell_size; }
  void send(End& end, std::span<const std::byte> value);
  const std::byte* receive(End& end);
  void discard(End& end, size_t size);

  void signal(int pe, Address flag, uint64_t value, Address landing,
              std::span<const std::byte> data);
  uint64_t flag_for(uint64_t sequence) const;
  void await(const std::byte* flag, uint64_t value, int pe);
  [[gnu::noinline]] void await_long(const std::byte* flag, uint64_t value, int pe,
                                    Backoff& backoff);
  void consume(size_t flag, int pe);

  Node& node_;
  Progress& progress_;
  Context& context_;
  GroupMonitor& monitor_;
  BoardSite site_;
  std::byte* own_;
  BoardGeometry geometry_;
  Level<End> within_;
  Level<End> between_;  // empty unless this PE leads one of several hosts
  bool between_hosts_;
  uint64_t rounds_ = 0;
};

}  // namespace transom
