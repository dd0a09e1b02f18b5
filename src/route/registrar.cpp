#include "route/registrar.h"

#include <sys/resource.h>

#include <algorithm>

#include "memory/mapping.h"
#include "transport/gpu_direct.h"

namespace transom {

Registrar::Registrar(Fabric* fabric, GpuMemory& gpus, const Directory& directory,
                     const Settings& settings, Notify notify)
    : fabric_(fabric),
      gpus_(gpus),
      directory_(directory),
      settings_(settings),
      notify_(std::move(notify)) {}

std::shared_ptr<const Region> Registrar::register_on_host(std::span<std::byte> range, Access access,
                                                          bool on_demand) {
  if (on_demand && !fabric_->pages_on_demand()) {
    notify_(Purpose::paging_notice,
            "on-demand registration was asked for, but the NIC or its kernel driver cannot page on "
            "demand; pinning instead");
    on_demand = false;
  }
  return fabric_->register_memory(range, access, on_demand ? Paging::on_demand : Paging::pinned);
}

std::shared_ptr<const Region> Registrar::register_on_gpu(std::span<std::byte> range,
                                                         Access access) {
  GpuDirect direct = register_gpu_direct(*fabric_, gpus_.gpu(), range, access);
  if (direct.needs_flush) gpus_.start_flushing();
  return std::move(direct.region);
}

// The limit may not bind us, and MPI counts against it too, so only trying can tell what fits.
void Registrar::check_headroom(const Region& region) const {
  rlimit limit{};
  if (region.paging() != Paging::pinned || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      limit.rlim_cur == RLIM_INFINITY) {
    return;
  }
  constexpr size_t queues_of_a_peer = 96 * KiB;
  const size_t queues = std::min<size_t>(queues_of_a_peer * directory_.pes(), limit.rlim_cur / 2);
  const size_t leases = fabric_->lends_by_window() ? 0 : settings_.staging_memory();
  const Mapping spare = map_private(std::max(queues, 1 * MiB) + leases);
  try {
    fabric_->register_memory(spare.range(), Access::local, Paging::pinned);
  } catch (const Error& error) {
    fail("after ", Bytes{region.range().size()}, " more, ", error.what());
  }
}

}  // namespace transom
