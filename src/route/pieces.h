// The registration policy. A segment is a row of pieces, and each is pinned, paged on demand, or
// staged: left unregistered, and reached by rendezvous.
#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "memory/segment.h"
#include "route/gpu_memory.h"
#include "route/grant.h"
#include "transport/rdma.h"
#include "transport/socket/handshake.h"

namespace transom {

// A piece as its owner describes it to peers. Since they all ask the owner, they all use the same
// route to it and the same executor for its atomics.
struct Piece {
  uint64_t begin = 0;
  uint64_t end = 0;
  RemotePlace place;  // of `begin`
  SegmentId segment{};
  uint8_t direct = 0;

  bool contains(Address address) const {
    return address.segment == segment && address.offset >= begin && address.offset < end;
  }
};

// Any thread may use it.
class Pieces : Immovable {
 public:
  // Prints `text`, unless the job has had a notice on that matter.
  using Notify = std::function<void(Purpose matter, const std::string& text)>;

  // `fabric` may be null.
  Pieces(Fabric* fabric, Registry& registry, const SymmetricMemory& memory, GpuMemory& gpus,
         const Directory& directory, const Settings& settings, Notify notify);

  // Throws only where the user insists on pinning.
  void add(Address start, size_t size);
  void remove(Address start) noexcept;

  // Memory that lies in no piece is described as one that is not direct.
  Piece describe(Address address) const;

  Grant register_buffer(std::span<std::byte> buffer, bool on_demand);
  // For a buffer of the runtime's, which stays in the registry with or without a region.
  void register_if_possible(std::span<std::byte> buffer);
  void release_buffer(const void* start);
  Grant grant_at(const void* pointer) const;

 private:
  std::shared_ptr<const Region> register_piece(std::span<std::byte> range, SegmentId segment);
  std::shared_ptr<const Region> register_range(std::span<std::byte> range, Access access,
                                               bool on_demand);
  std::shared_ptr<const Region> register_gpu_piece(std::span<std::byte> range);
  std::shared_ptr<const Region> register_on_gpu(std::span<std::byte> range, Access access);
  void check_headroom(const Region& region) const;

  Fabric* fabric_;
  Registry& registry_;
  const SymmetricMemory& memory_;
  GpuMemory& gpus_;
  const Directory& directory_;
  const Settings& settings_;
  Notify notify_;

  mutable std::mutex mutex_;
  std::vector<Piece> pieces_;
  std::set<const void*> buffers_;
};

}  // namespace transom
