#include "registration/registration_table.h"

#include <algorithm>

#include "base/log.h"

namespace transom {

RegistrationTable::RegistrationTable(Registrar& registrar, Registry& registry,
                                     const SymmetricMemory& memory, const StaticData& statics,
                                     const Sharers& sharers, const HostMap& host_map,
                                     const Settings& settings, Notify notify)
    : registrar_(registrar),
      registry_(registry),
      memory_(memory),
      statics_(statics),
      sharers_(sharers),
      host_map_(host_map),
      settings_(settings),
      notify_(std::move(notify)) {}

void RegistrationTable::add(Address start, size_t size) {
  if (registrar_.transport() == nullptr || size == 0) return;
  const std::span range(memory_[start.segment].base() + start.offset, size);
  auto region = register_piece(range, start.segment);
  const Piece piece{start.offset, start.offset + size, region ? region->remote() : RemotePlace{},
                    start.segment, region ? uint8_t{1} : uint8_t{0}};
  registry_.add(range, std::move(region));
  const std::lock_guard lock(mutex_);
  pieces_.push_back(piece);
}

void RegistrationTable::remove(Address start) noexcept {
  registry_.remove(memory_[start.segment].base() + start.offset);
  const std::lock_guard lock(mutex_);
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.contains(start); });
}

Piece RegistrationTable::describe(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(pieces_.begin(), pieces_.end(),
                                  [&](const Piece& piece) { return piece.contains(address); });
  if (found != pieces_.end()) return *found;
  // No piece holds it. A static segment is then unregistered as a whole. A heap may still grow
  // there, so its answer is an empty range, which the peer does not cache.
  const bool fixed = address.segment >= SegmentId::first_static;
  return {
      .begin = fixed ? 0 : UINT64_MAX, .end = UINT64_MAX, .place = {}, .segment = address.segment};
}

std::shared_ptr<const MemoryRegion> RegistrationTable::register_piece(std::span<std::byte> range,
                                                                      SegmentId segment) {
  const RegistrationPolicy policy = settings_.registration;
  // Peers flush their RDMA writes through the control segment, so it is always pinned.
  const bool control = segment == SegmentId::control;
  if (policy == RegistrationPolicy::staged && !control) return nullptr;
  if (!control && describe({SegmentId::control, 0}).registered == 0) return nullptr;
  if (segment == SegmentId::gpu) return register_gpu_piece(range);
  try {
    if (policy == RegistrationPolicy::on_demand && !control) {
      if (auto region = registrar_.register_on_demand(range, Access::symmetric)) return region;
    }
    if (segment >= SegmentId::first_static) check_globals_can_be_pinned(range.size());
    auto region = registrar_.register_on_host(range, Access::symmetric, false);
    if (policy != RegistrationPolicy::pinned && !control) registrar_.check_headroom(*region);
    return region;
  } catch (const Error& error) {
    if (policy == RegistrationPolicy::pinned) {
      fail(error.what(), ", or let TRANSOM_REGISTRATION=auto stage what cannot be pinned");
    }
    notify_(Notice::staging,
            concat("symmetric memory that cannot be pinned is staged, which is slower: ",
                   error.what(), " for full speed"));
    return nullptr;
  }
}

// Pinning allocates every page of a sparse array, and the NIC keeps pages that are later replaced.
void RegistrationTable::check_globals_can_be_pinned(size_t size) const {
  const bool forks =
      !statics_.why_private.empty() && !registrar_.transport()->capabilities().pins_private_pages;
  if (forks || statics_.may_replace_pages) {
    fail("the program may ", forks ? "fork" : "call madvise or mremap",
         ", after which the NIC would keep the ",
         "old pages of its global variables; use shmem_malloc or TRANSOM_GLOBALS=shared");
  }
  check_memory_available(size, sharers_);
}

// Most hosts lack GPUDirect, so that is neither an error nor worth a notice.
std::shared_ptr<const MemoryRegion> RegistrationTable::register_gpu_piece(
    std::span<std::byte> range) {
  try {
    return registrar_.register_on_gpu(range, Access::symmetric);
  } catch (const Error& error) {
    if (settings_.debug) log_line(host_map_.pe(), concat("GPU memory is staged: ", error.what()));
    return nullptr;
  }
}

}  // namespace transom
