#include "registration/registrar.h"

#include <sys/resource.h>

#include <algorithm>

#include "memory/mapping.h"
#include "registration/gpu_direct.h"

namespace transom {

Registrar::Registrar(Transport* transport, GpuMemory& gpus, const HostMap& host_map,
                     const Settings& settings, Notify notify)
    : transport_(transport),
      gpus_(gpus),
      host_map_(host_map),
      settings_(settings),
      notify_(std::move(notify)) {}

std::shared_ptr<const MemoryRegion> Registrar::register_on_host(std::span<std::byte> range,
                                                                Access access, bool on_demand) {
  auto region = on_demand ? register_on_demand(range, access) : nullptr;
  return region ? region : transport_->register_memory(range, access, Paging::pinned);
}

std::shared_ptr<const MemoryRegion> Registrar::register_on_demand(std::span<std::byte> range,
                                                                  Access access) {
  auto region = transport_->register_memory(range, access, Paging::on_demand);
  if (!region) {
    notify_(Notice::paging,
            "on-demand registration was asked for, but the NIC or its kernel driver cannot page on "
            "demand; pinning instead");
  }
  return region;
}

std::shared_ptr<const MemoryRegion> Registrar::register_on_gpu(std::span<std::byte> range,
                                                               Access access) {
  GpuDirect direct =
      register_gpu_direct(*transport_, gpus_.gpu(), range, access, gpus_.flush_scope());
  if (direct.needs_flush) gpus_.start_flushing();
  return std::move(direct.region);
}

// Pins trial memory, because the limit may not apply to this process and MPI counts against it.
void Registrar::check_headroom(const MemoryRegion& region) const {
  rlimit limit{};
  if (region.paging() != Paging::pinned || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      limit.rlim_cur == RLIM_INFINITY) {
    return;
  }
  constexpr size_t queues_of_a_peer = 288 * KiB;
  const size_t queues = std::min<size_t>(queues_of_a_peer * host_map_.pes(), limit.rlim_cur / 2);
  const size_t leases = transport_->capabilities().windows ? 0 : settings_.staging_memory();
  const Mapping spare = map_private(std::max(queues, 1 * MiB) + leases);
  try {
    transport_->register_memory(spare.range(), Access::local, Paging::pinned);
  } catch (const Error& error) {
    fail("after ", Bytes{region.range().size()}, " more, ", error.what());
  }
}

}  // namespace transom
