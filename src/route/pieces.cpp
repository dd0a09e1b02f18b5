#include "route/pieces.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/log.h"
#include "memory/limits.h"
#include "memory/mapping.h"
#include "transport/gpu_direct.h"

namespace transom {

Pieces::Pieces(Fabric* fabric, Registry& registry, const SymmetricMemory& memory, GpuMemory& gpus,
               const Directory& directory, const Settings& settings, Notify notify)
    : fabric_(fabric),
      registry_(registry),
      memory_(memory),
      gpus_(gpus),
      directory_(directory),
      settings_(settings),
      notify_(std::move(notify)) {}

void Pieces::add(Address start, size_t size) {
  if (fabric_ == nullptr || size == 0) return;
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
  if (segment == SegmentId::gpu) return register_gpu_piece(range);
  try {
    const bool on_demand = policy == RegistrationPolicy::on_demand && !control;
    // Pinning brings every page of a sparse array into being.
    if (segment >= SegmentId::first_static && !(on_demand && fabric_->pages_on_demand())) {
      check_memory_available(range.size(), directory_.pes_on_this_host());
    }
    auto region = register_range(range, Access::symmetric, on_demand);
    if (policy != RegistrationPolicy::pinned && !control) check_headroom(*region);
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

// Most hosts lack GPUDirect, so that is neither an error nor news.
std::shared_ptr<const Region> Pieces::register_gpu_piece(std::span<std::byte> range) {
  try {
    return register_on_gpu(range, Access::symmetric);
  } catch (const Error& error) {
    if (settings_.debug) log_line(directory_.pe(), concat("GPU memory is staged: ", error.what()));
    return nullptr;
  }
}

std::shared_ptr<const Region> Pieces::register_on_gpu(std::span<std::byte> range, Access access) {
  GpuDirect direct = register_gpu_direct(*fabric_, gpus_.gpu(), range, access);
  if (direct.needs_flush) gpus_.start_flushing();
  return std::move(direct.region);
}

// Throws unless `region` leaves enough of a memlock limit for the queues, rings and leases to come.
// The limit may not bind us, and MPI counts against it too, so only trying can tell what fits.
void Pieces::check_headroom(const Region& region) const {
  rlimit limit{};
  if (region.paging() != Paging::pinned || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      limit.rlim_cur == RLIM_INFINITY) {
    return;
  }
  constexpr size_t queues_of_a_peer = 96 * KiB;
  const size_t queues = std::min<size_t>(queues_of_a_peer * directory_.pes(), limit.rlim_cur / 2);
  const size_t leases = 2 * settings_.staging_depth * settings_.staging_size;
  const Mapping spare =
      map_private(std::max(queues, 1 * MiB) + (fabric_->lends_by_window() ? 0 : leases));
  try {
    fabric_->register_memory(spare.range(), Access::local, Paging::pinned);
  } catch (const Error& error) {
    fail("after ", Bytes{region.range().size()}, " more, ", error.what());
  }
}

std::shared_ptr<const Region> Pieces::register_range(std::span<std::byte> range, Access access,
                                                     bool on_demand) {
  if (on_demand && !fabric_->pages_on_demand()) {
    notify_(Purpose::paging_notice,
            "on-demand registration was asked for, but the NIC or its kernel driver cannot page on "
            "demand; pinning instead");
    on_demand = false;
  }
  return fabric_->register_memory(range, access, on_demand ? Paging::on_demand : Paging::pinned);
}

Grant Pieces::register_buffer(std::span<std::byte> buffer, bool on_demand) {
  if (memory_.locate(buffer.data()) || memory_.locate(&buffer.back())) {
    fail("the buffer at ", buffer.data(),
         " is symmetric memory, which the runtime registers; use it as it is");
  }
  std::shared_ptr<const Region> region;
  if (fabric_ != nullptr && gpus_.holds(buffer.data())) {
    region = register_on_gpu(buffer, Access::local);
  } else if (fabric_ != nullptr) {
    try {
      region = register_range(buffer, Access::local, on_demand);
    } catch (const Error&) {
      // It may be read-only. Any other cause shows again.
      region = register_range(buffer, Access::source, on_demand);
    }
    // Without windows, every rendezvous needs room to pin its fragments again.
    if (!fabric_->lends_by_window()) check_headroom(*region);
  }
  registry_.add(buffer, std::move(region));
  {
    const std::lock_guard lock(mutex_);
    buffers_.insert(buffer.data());
  }
  return grant_at(buffer.data());
}

void Pieces::register_if_possible(std::span<std::byte> buffer) {
  if (fabric_ == nullptr) return;
  std::shared_ptr<const Region> region;
  try {
    region = register_range(buffer, Access::local, false);
    check_headroom(*region);
  } catch (const Error&) {
    region.reset();
  }
  registry_.add(buffer, std::move(region));
}

void Pieces::release_buffer(const void* start) {
  const std::lock_guard lock(mutex_);
  if (buffers_.erase(start) == 0) {
    fail("no registered buffer starts at ", start, "; pass the address that was registered");
  }
  registry_.remove(start);
}

Grant Pieces::grant_at(const void* pointer) const {
  const Registry::Extent extent = Registry::View(registry_).find(pointer, 1, false);
  if (extent.region) {
    return extent.region->paging() == Paging::pinned ? Grant::pinned : Grant::on_demand;
  }
  return fabric_ != nullptr && memory_.locate(pointer) ? Grant::staged : Grant::unregistered;
}

}  // namespace transom
