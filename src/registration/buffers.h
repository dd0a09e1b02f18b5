// Private memory that is registered for longer than one transfer.
#pragma once

#include <mutex>
#include <set>

#include "registration/grant.h"
#include "registration/registrar.h"

namespace transom {

// Thread-safe.
class Buffers : Immovable {
 public:
  Buffers(Registrar& registrar, Registry& registry, const SymmetricMemory& memory, GpuMemory& gpus)
      : registrar_(registrar), registry_(registry), memory_(memory), gpus_(gpus) {}

  // Register and release a buffer of the program.
  Grant add(std::span<std::byte> buffer, bool on_demand);
  void remove(const void* start);

  // Registers a buffer of the runtime. If that fails, the registry lists it as unregistered.
  void add_if_possible(std::span<std::byte> buffer, bool on_gpu);

  // How the NIC reaches `pointer`, which may be private or symmetric memory.
  Grant grant_at(const void* pointer) const;

 private:
  Registrar& registrar_;
  Registry& registry_;
  const SymmetricMemory& memory_;
  GpuMemory& gpus_;

  std::mutex mutex_;
  std::set<const void*> starts_;  // of the program's buffers
};

}  // namespace transom
