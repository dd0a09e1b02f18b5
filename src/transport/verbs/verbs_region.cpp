#include "transport/verbs/verbs_region.h"

#include <cerrno>

#include "memory/memory_file.h"

namespace transom::verbs {
namespace {

unsigned access_flags(const Rail& rail, Access access) {
  switch (access) {
    case Access::source: return 0;
    case Access::local: return IBV_ACCESS_LOCAL_WRITE;
    case Access::symmetric: break;
  }
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
         (rail.port().has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

}  // namespace

VerbsRegion::VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access,
                         Paging paging)
    : MemoryRegion(range, access, paging) {
  for (unsigned i = 0; i < rails.size(); ++i) {
    // IBV_ACCESS_MW_BIND pins pages for writing, which fails on read-only memory.
    const bool windows =
        rails[i].has_windows() && access != Access::source && paging == Paging::pinned;
    registrations_[i] = rails[i].register_memory(
        range, access_flags(rails[i], access) | (windows ? IBV_ACCESS_MW_BIND : 0) |
                   (paging == Paging::on_demand ? IBV_ACCESS_ON_DEMAND : 0));
    set_keys(i, LocalKey{registrations_[i]->lkey}, RemoteKey{registrations_[i]->rkey});
    if (windows) bindable_[i] = registrations_[i].get();
  }
}

VerbsRegion::VerbsRegion(const Rails& rails, std::span<std::byte> range, Access access,
                         const Descriptor& dma_buf)
    : MemoryRegion(range, access, Paging::pinned) {
  const auto address = reinterpret_cast<uintptr_t>(range.data());
  for (unsigned i = 0; i < rails.size(); ++i) {
    const unsigned flags = access_flags(rails[i], access) & ~unsigned{IBV_ACCESS_REMOTE_ATOMIC};
    registrations_[i].reset(
        dma_buf ? ibv_reg_dmabuf_mr(rails[i].domain(), address % page_size(), range.size(), address,
                                    dma_buf.get(), static_cast<int>(flags))
                : ibv_reg_mr_iova2(rails[i].domain(), range.data(), range.size(), address, flags));
    if (!registrations_[i]) fail(rails[i].port().name(), " answers \"", Errno{errno}, "\"");
    rails[i].counters().add(Counter::registrations);
    set_keys(i, LocalKey{registrations_[i]->lkey}, RemoteKey{registrations_[i]->rkey});
  }
}

}  // namespace transom::verbs
