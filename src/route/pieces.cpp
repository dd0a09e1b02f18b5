#include "route/pieces.h"

#include <algorithm>

#include "base/log.h"

namespace transom {

Pieces::Pieces(Registrar& registrar, Registry& registry, const SymmetricMemory& memory,
               const StaticData& statics, const Sharers& sharers, const Directory& directory,
               const Settings& settings, Notify notify)
    : registrar_(registrar),
      registry_(registry),
      memory_(memory),
      statics_(statics),
      sharers_(sharers),
      directory_(directory),
      settings_(settings),
      notify_(std::move(notify)) {}

void Pieces::add(Address start, size_t size) {
  if (registrar_.fabric() == nullptr || size == 0) return;
  const std::span range(memory_[start.segment].base() + start.offset, size);
  auto region = register_piece(range, start.segment);
  const Piece piece{start.offset, start.offset + size, region ? region->remote() : RemotePlace{},
                    start.segment, region ? uint8_t{1} : uint8_t{0}};
  registry_.add(range, std::move(region));
  const std::lock_guard lock(mutex_);
  pieces_.push_back(piece);
}

void Pieces::remove(Address start) noexcept {
  registry_.remove(memory_[start.segment].base() + start.offset);
  const std::lock_guard lock(mutex_);
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.contains(start); });
}

Piece Pieces::describe(Address address) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(pieces_.begin(), pieces_.end(),
                                  [&](const Piece& piece) { return piece.contains(address); });
  if (found != pieces_.end()) return *found;
  // Constants, or a bad address. A heap may yet grow there, so the answer must not be kept.
  const bool fixed = address.segment >= SegmentId::first_static;
  return {
      .begin = fixed ? 0 : UINT64_MAX, .end = UINT64_MAX, .place = {}, .segment = address.segment};
}

std::shared_ptr<const Region> Pieces::register_piece(std::span<std::byte> range,
                                                     SegmentId segment) {
  const RegistrationPolicy policy = settings_.registration;
  // Barriers must not pay for page faults or handshakes.
  const bool control = segment == SegmentId::control;
  if (policy == RegistrationPolicy::staged && !control) return nullptr;
  // Peers read the control segment to complete their writes to any other.
  if (!control && describe({SegmentId::control, 0}).direct == 0) return nullptr;
  if (segment == SegmentId::gpu) return register_gpu_piece(range);
  try {
    const bool on_demand = policy == RegistrationPolicy::on_demand && !control;
    if (segment >= SegmentId::first_static &&
        !(on_demand && registrar_.fabric()->pages_on_demand())) {
      check_globals_can_be_pinned(range.size());
    }
    auto region = registrar_.register_on_host(range, Access::symmetric, on_demand);
    if (policy != RegistrationPolicy::pinned && !control) registrar_.check_headroom(*region);
    return region;
  } catch (const Error& error) {
    if (policy == RegistrationPolicy::pinned) {
      fail(error.what(), ", or let TRANSOM_REGISTRATION=auto stage what cannot be pinned");
    }
    notify_(Purpose::staging_notice,
            concat("symmetric memory that cannot be pinned is staged, which is slower: ",
                   error.what(), " for full speed"));
    return nullptr;
  }
}

// Pinning brings every page of a sparse array into being, and keeps those very pages.
void Pieces::check_globals_can_be_pinned(size_t size) const {
  const bool forks = !statics_.why_private.empty() && !registrar_.fabric()->can_pin_private_pages();
  if (forks || statics_.may_replace_pages) {
    fail("the program may ", forks ? "fork" : "call madvise or mremap",
         ", after which the NIC would keep the ",
         "old pages of its global variables; use shmem_malloc or TRANSOM_GLOBALS=shared");
  }
  check_memory_available(size, sharers_);
}

// Most hosts lack GPUDirect, so that is neither an error nor news.
std::shared_ptr<const Region> Pieces::register_gpu_piece(std::span<std::byte> range) {
  try {
    return registrar_.register_on_gpu(range, Access::symmetric);
  } catch (const Error& error) {
    if (settings_.debug) log_line(directory_.pe(), concat("GPU memory is staged: ", error.what()));
    return nullptr;
  }
}

}  // namespace transom
