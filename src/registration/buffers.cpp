#include "registration/buffers.h"

namespace transom {

Grant Buffers::add(std::span<std::byte> buffer, bool on_demand) {
  if (memory_.locate(buffer.data()) || memory_.locate(&buffer.back())) {
    fail("the buffer at ", buffer.data(),
         " is symmetric memory, which the runtime registers; use it as it is");
  }
  std::shared_ptr<const MemoryRegion> region;
  if (registrar_.transport() != nullptr && gpus_.holds(buffer.data())) {
    region = registrar_.register_on_gpu(buffer, Access::local);
  } else if (registrar_.transport() != nullptr &&
             registrar_.transport()->capabilities().pins_private_pages) {
    try {
      region = registrar_.register_on_host(buffer, Access::local, on_demand);
    } catch (const Error&) {
      // The buffer may be read-only. Any other error recurs in this second attempt.
      region = registrar_.register_on_host(buffer, Access::source, on_demand);
    }
    // Without windows, every rendezvous needs room to pin its fragments again.
    if (!registrar_.transport()->capabilities().windows) registrar_.check_headroom(*region);
  }
  registry_.add(buffer, std::move(region));
  {
    const std::lock_guard lock(mutex_);
    starts_.insert(buffer.data());
  }
  return grant_at(buffer.data());
}

void Buffers::add_if_possible(std::span<std::byte> buffer, bool on_gpu) {
  if (registrar_.transport() == nullptr) return;
  std::shared_ptr<const MemoryRegion> region;
  try {
    if (on_gpu) {
      region = registrar_.register_on_gpu(buffer, Access::local);
    } else {
      region = registrar_.register_on_host(buffer, Access::local, false);
      registrar_.check_headroom(*region);
    }
  } catch (const Error&) {
    region.reset();
  }
  registry_.add(buffer, std::move(region));
}

void Buffers::remove(const void* start) {
  const std::lock_guard lock(mutex_);
  if (starts_.erase(start) == 0) {
    fail("no registered buffer starts at ", start, "; pass the address that was registered");
  }
  registry_.remove(start);
}

Grant Buffers::grant_at(const void* pointer) const {
  const Registry::Extent extent = Registry::View(registry_).find(pointer, 1, false);
  if (extent.region) {
    return extent.region->paging() == Paging::pinned ? Grant::pinned : Grant::on_demand;
  }
  return registrar_.transport() != nullptr && memory_.locate(pointer) ? Grant::staged
                                                                      : Grant::unregistered;
}

}  // namespace transom
