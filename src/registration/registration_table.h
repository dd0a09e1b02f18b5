// The registration policy. A segment is a row of pieces, and each is pinned, paged on demand, or
// staged: left unregistered, and reached by rendezvous.
#pragma once

#include <mutex>

#include "memory/limits.h"
#include "memory/segment.h"
#include "memory/static_data.h"
#include "registration/registrar.h"

namespace transom {

// A piece as its owner describes it to peers. All peers ask the owner, so they all use the same
// route to the piece and the same executor for its atomics.
struct Piece {
  uint64_t begin = 0;
  uint64_t end = 0;
  RemotePlace place;  // of `begin`
  SegmentId segment{};
  uint8_t registered = 0;  // 1 if RDMA reaches it, 0 if it is staged

  bool contains(Address address) const {
    return address.segment == segment && address.offset >= begin && address.offset < end;
  }
};

// Thread-safe.
class RegistrationTable : Immovable {
 public:
  RegistrationTable(Registrar& registrar, Registry& registry, const SymmetricMemory& memory,
                    const StaticData& statics, const Sharers& sharers, const HostMap& host_map,
                    const Settings& settings, Notify notify);

  // Throws only under TRANSOM_REGISTRATION=pinned; otherwise a piece that fails is staged.
  void add(Address start, size_t size);
  void remove(Address start) noexcept;

  // For an address in no piece, returns a piece that is not registered.
  Piece describe(Address address) const;

 private:
  std::shared_ptr<const MemoryRegion> register_piece(std::span<std::byte> range, SegmentId segment);
  void check_globals_can_be_pinned(size_t size) const;
  std::shared_ptr<const MemoryRegion> register_gpu_piece(std::span<std::byte> range);

  Registrar& registrar_;
  Registry& registry_;
  const SymmetricMemory& memory_;
  const StaticData& statics_;
  const Sharers& sharers_;
  const HostMap& host_map_;
  const Settings& settings_;
  Notify notify_;

  mutable std::mutex mutex_;
  std::vector<Piece> pieces_;
};

}  // namespace transom
