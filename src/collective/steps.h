// Steps that several collectives share.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "collective/schedule.h"
#include "core/team_group.h"

namespace transom {

// Room for any value that fits a board.
using BoardValue = std::array<std::byte, max_board_value>;

// Private memory that starts out unwritten.
class Scratch {
 public:
  explicit Scratch(size_t size) : bytes_(std::make_unique_for_overwrite<Storage>(size)) {}
  std::byte* data() const { return bytes_.get(); }

 private:
  using Storage = std::byte[];  // a vector would write to every page
  std::unique_ptr<Storage> bytes_;
};

inline bool on_gpu(Address address) { return address.segment == SegmentId::gpu; }

// The world `pe`'s bytes, or null if the CPU cannot reach them from here.
const std::byte* view(const Group& group, Address address, int pe);

// A blocking put, which may be to this PE and of the very bytes that are there.
void store(Group& group, Address to, const std::byte* from, size_t size, int pe);

// `hop` with its parties replaced by their world PEs.
template <class PeOf>
Hop between_pes(Hop hop, PeOf&& pe_of) {
  return {.to = hop.to == Hop::nobody ? Hop::nobody : pe_of(hop.to),
          .from = hop.from == Hop::nobody ? Hop::nobody : pe_of(hop.from)};
}

// In one round, fills `whole` with the parts of all members; this PE's is `part` of it, and is
// read from `source`. `whole` is private, and fits the board.
void assemble(Group& group, std::span<std::byte> whole, Slice part, const std::byte* source);

// Among the leaders, right after a round: combines their `size` bytes at `place`, in logarithmic
// steps, and leaves the result there.
void combine_leaders(Group& group, Address place, size_t size, Combine combine);

// Copies `size` bytes at `from` on the world's `holder`, a PE of this host, to `dest` on the host's
// other members. They wait until the holder has come, and it waits until they are done.
void hand_out(Group& group, Address dest, Address from, size_t size, int holder);

}  // namespace transom
