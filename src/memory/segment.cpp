#include "memory/segment.h"

namespace transom {

Segment::Segment(std::span<std::byte> range, bool writable, int pe, int pes)
    : base_(range.data()), size_(range.size()), writable_(writable), bases_(pes) {
  bases_[pe] = range.data();
}

void Segment::attach(int pe, Mapping mapping) {
  bases_[pe] = mapping.data();
  mappings_.push_back(std::move(mapping));
}

SegmentId SymmetricMemory::add(std::span<std::byte> range, bool writable) {
  segments_.emplace_back(range, writable, pe_, pes_);
  return static_cast<SegmentId>(segments_.size() - 1);
}

std::optional<Address> SymmetricMemory::locate(const void* pointer) const {
  uint8_t id = 0;
  for (const Segment& segment : segments_) {
    const size_t size = segment.size();
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(segment.base());
    if (offset < size) return Address{SegmentId{id}, offset};
    ++id;
  }
  return std::nullopt;
}

std::span<std::byte> SymmetricMemory::resolve(SegmentId id, bool write) const {
  if (static_cast<size_t>(id) >= count()) return {};
  const Segment& segment = (*this)[id];
  if (write && !segment.writable()) return {};
  const size_t size = segment.size();  // first, since it publishes the base
  return {segment.base(), size};
}

std::byte* SymmetricMemory::resolve(Address address, uint64_t length, bool write) const {
  if (relayed::is_marked(address.segment)) {
    return resolve_on_host(address.segment, write).find(address.offset, length);
  }
  const std::span bytes = resolve(address.segment, write);
  if (address.offset > bytes.size() || length > bytes.size() - address.offset) return nullptr;
  return bytes.data() + address.offset;
}

void SymmetricMemory::relay_for(std::span<const int> pes) {
  for (const Segment& segment : segments_) {
    std::vector<std::byte*>& bases = bases_on_host_.emplace_back();
    for (const int pe : pes) bases.push_back(segment.bases()[pe]);
  }
  relays_ = true;
}

HostSegment SymmetricMemory::resolve_on_host(SegmentId id, bool write) const {
  const size_t index = static_cast<uint8_t>(id) & ~relayed::mark;
  const auto plain = static_cast<SegmentId>(index);
  if (!relays_ || index >= count() || plain == SegmentId::gpu) return {};
  const std::vector<std::byte*>& bases = bases_on_host_[index];
  return {bases, resolve(plain, write).size(), relayed::rank_shift(bases.size())};
}

}  // namespace transom
