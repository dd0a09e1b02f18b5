// Registered memory, and its keys.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/owned.h"
#include "base/settings.h"

namespace transom {

enum class LocalKey : uint32_t {};
enum class RemoteKey : uint32_t {};

// What a peer needs for RDMA to our memory: the virtual address, and a key for each rail.
struct RemotePlace {
  uint64_t address = 0;
  std::array<RemoteKey, max_rails> keys{};

  RemotePlace operator+(uint64_t bytes) const { return {address + bytes, keys}; }
};

enum class Access : uint8_t {
  source,     // only our NIC reads it, so it may be read-only memory
  local,      // our NIC reads and writes it; a peer needs a lease
  symmetric,  // any peer may read, write and update it
};

enum class Paging : uint8_t { pinned, on_demand };

// A range that is registered on every rail. Transfers share its ownership, so it outlives them.
class MemoryRegion : Immovable {
 public:
  virtual ~MemoryRegion() = default;

  std::span<std::byte> range() const { return range_; }
  Access access() const { return access_; }
  Paging paging() const { return paging_; }
  LocalKey local_key(unsigned rail) const { return local_keys_[rail]; }
  RemotePlace remote() const { return {reinterpret_cast<uintptr_t>(range_.data()), remote_keys_}; }

 protected:
  MemoryRegion(std::span<std::byte> range, Access access, Paging paging)
      : range_(range), access_(access), paging_(paging) {}

  void set_keys(unsigned rail, LocalKey local, RemoteKey remote) {
    local_keys_[rail] = local;
    remote_keys_[rail] = remote;
  }

 private:
  std::span<std::byte> range_;
  Access access_;
  Paging paging_;
  std::array<LocalKey, max_rails> local_keys_{};
  std::array<RemoteKey, max_rails> remote_keys_{};
};

}  // namespace transom
