// Steps that several collectives share.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "collective/group.h"
#include "collective/kernels.h"
#include "collective/schedule.h"

namespace transom {

// Uninitialized private memory.
class Scratch {
 public:
  explicit Scratch(size_t size) : bytes_(std::make_unique_for_overwrite<Storage>(size)) {}
  std::byte* data() const { return bytes_.get(); }

 private:
  using Storage = std::byte[];  // a vector would write to every page
  std::unique_ptr<Storage> bytes_;
};

inline bool on_gpu(Address address) { return address.segment == SegmentId::gpu; }

// The pointer to `address` on world PE `pe`, or null if this CPU cannot access it.
const std::byte* view(const Group& group, Address address, int pe);

// A blocking put. `pe` may be this PE, and `from` may then equal the destination.
Async<> store(Group& group, Address to, const std::byte* from, size_t size, int pe);

// `hop` with its parties replaced by their world PEs.
template <class PeOf>
Hop between_pes(Hop hop, PeOf&& pe_of) {
  return {.to = hop.to == Hop::nobody ? Hop::nobody : pe_of(hop.to),
          .from = hop.from == Hop::nobody ? Hop::nobody : pe_of(hop.from)};
}

// In one round, fills `size` bytes of the sync buffer's value() with the parts of all members. This
// PE supplies `part`, from `source`.
inline Async<> assemble(Group& group, size_t size, Slice part, const std::byte* source, Kept kept) {
  SyncBuffer& buffer = group.sync_buffer();
  // Most values are this small, and a constant size needs no call.
  constexpr size_t small = 32;
  size <= small ? std::memset(buffer.value(), 0, small) : std::memset(buffer.value(), 0, size);
  copy_value(buffer.value() + part.offset, source, part.size);
  return buffer.round(size, merge_bytes, kept);
}

// Combines the leaders' `size` bytes at `place`, in a logarithmic number of steps, and leaves the
// result there. Only leaders call this, right after a round.
Async<> combine_leaders(Group& group, Address place, size_t size, Combine combine);

// Copies `size` bytes at `from` on world PE `holder`, which is on this host, to `dest` on the
// host's other members. The host's members synchronise before and after the copy.
Async<> broadcast_on_host(Group& group, Address dest, Address from, size_t size, int holder);

}  // namespace transom
