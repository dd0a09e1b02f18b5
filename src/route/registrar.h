// Registers memory with the NICs, within what the device and the memlock limit allow.
#pragma once

#include <functional>

#include "route/gpu_memory.h"
#include "transport/rdma.h"
#include "transport/socket/handshake.h"

namespace transom {

// Prints `text`, unless the job has had a notice on that matter.
using Notify = std::function<void(Purpose matter, const std::string& text)>;

// Any thread may use it. Without a fabric, only fabric() may be called.
class Registrar : Immovable {
 public:
  Registrar(Fabric* fabric, GpuMemory& gpus, const Directory& directory, const Settings& settings,
            Notify notify);

  const Fabric* fabric() const { return fabric_; }

  // Pins instead, with a notice, where the NIC cannot page on demand.
  std::shared_ptr<const Region> register_on_host(std::span<std::byte> range, Access access,
                                                 bool on_demand);
  std::shared_ptr<const Region> register_on_gpu(std::span<std::byte> range, Access access);

  // Throws unless `region` leaves enough of a memlock limit for the queues, rings and leases to
  // come.
  void check_headroom(const Region& region) const;

 private:
  Fabric* fabric_;
  GpuMemory& gpus_;
  const Directory& directory_;
  const Settings& settings_;
  Notify notify_;
};

}  // namespace transom
