// Registers memory with the NICs, within what the device and the memlock limit allow.
#pragma once

#include <functional>

#include "control/control_plane.h"
#include "cuda/gpu_memory.h"
#include "transport/transport.h"

namespace transom {

// Prints `text`, unless the job has already printed a notice of that kind.
using Notify = std::function<void(Notice notice, const std::string& text)>;

// Thread-safe. Without a transport, only transport() may be called.
class Registrar : Immovable {
 public:
  Registrar(Transport* transport, GpuMemory& gpus, const HostMap& host_map,
            const Settings& settings, Notify notify);

  const Transport* transport() const { return transport_; }

  // Pins instead, with a notice, where the NIC cannot page on demand.
  std::shared_ptr<const MemoryRegion> register_on_host(std::span<std::byte> range, Access access,
                                                       bool on_demand);
  // Returns null, with the same notice, if the NIC cannot page on demand.
  std::shared_ptr<const MemoryRegion> register_on_demand(std::span<std::byte> range, Access access);
  std::shared_ptr<const MemoryRegion> register_on_gpu(std::span<std::byte> range, Access access);

  // Throws unless `region` leaves enough of the memlock limit for later queues, rings and leases.
  void check_headroom(const MemoryRegion& region) const;

 private:
  Transport* transport_;
  GpuMemory& gpus_;
  const HostMap& host_map_;
  const Settings& settings_;
  Notify notify_;
};

}  // namespace transom
