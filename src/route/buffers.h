// Private memory that is registered for longer than one transfer.
#pragma once

#include <mutex>
#include <set>

#include "route/grant.h"
#include "route/registrar.h"

namespace transom {

// Any thread may use it.
class Buffers : Immovable {
 public:
  Buffers(Registrar& registrar, Registry& registry, const SymmetricMemory& memory, GpuMemory& gpus)
      : registrar_(registrar), registry_(registry), memory_(memory), gpus_(gpus) {}

  // For the program's buffers.
  Grant add(std::span<std::byte> buffer, bool on_demand);
  void remove(const void* start);

  // For a buffer of the runtime's, which stays in the registry with or without a region.
  void add_if_possible(std::span<std::byte> buffer);

  // Of any memory, symmetric too.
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
