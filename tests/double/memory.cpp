// Protection domains, registrations, and what a key opens.
#include <sys/mman.h>

#include "double/fabric.h"

using namespace verbs_double;

namespace {

bool covers(uint64_t start, uint64_t size, uint64_t address, uint64_t length) {
  return address >= start && address - start <= size && length <= size - (address - start);
}

std::byte* open_region(Fabric& fabric, const Region& region, uint64_t address, uint64_t length,
                       uint32_t on_demand_use) {
  const auto start = reinterpret_cast<uintptr_t>(region.addr);
  if (!covers(start, region.length, address, length)) return nullptr;
  if ((region.access & IBV_ACCESS_ON_DEMAND) != 0 &&
      (profile_of(region.context).on_demand & on_demand_use) == 0) {
    fabric.violation("on-demand memory in an operation for which the device cannot page");
    return nullptr;
  }
  if ((region.access & IBV_ACCESS_ON_DEMAND) != 0 &&
      profile_of(region.context).paging_loses_offsets) {
    address = std::max<uint64_t>(start, address - address % static_cast<uint64_t>(getpagesize()));
  }
  return static_cast<std::byte*>(region.addr) + (address - start);
}

// Faults the pages in as pinning does, so holes and read-only memory refuse in the same way.
bool populate(std::byte* first_page, size_t size, unsigned access) {
  const bool write = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0;
  return madvise(first_page, size, write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

}  // namespace

std::byte* verbs_double::local_bytes(Fabric& fabric, const QueuePair& queue_pair,
                                     const ibv_sge& part, bool write, uint32_t on_demand_use) {
  const Region* region = fabric.regions.find(number_in(part.lkey));
  std::byte* bytes = nullptr;
  if (region != nullptr && region->lkey == part.lkey && region->pd == queue_pair.pd &&
      (!write || (region->access & IBV_ACCESS_LOCAL_WRITE) != 0)) {
    bytes = open_region(fabric, *region, part.addr, part.length, on_demand_use);
  }
  if (bytes == nullptr) fabric.violation("a local key does not open its buffer");
  return bytes;
}

std::byte* verbs_double::remote_bytes(Fabric& fabric, const QueuePair& responder, uint32_t key,
                                      uint64_t address, uint64_t length, unsigned right) {
  const Region* region = fabric.regions.find(number_in(key));
  if (const Window* window = fabric.windows.find(number_in(key))) {
    const auto& binding = window->binding;
    if (!binding || window->key != key || binding->queue_pair != responder.qp_num ||
        (binding->access & right) == 0 ||
        !covers(binding->address, binding->length, address, length)) {
      return nullptr;
    }
    region = fabric.regions.find(binding->region);
  } else if (region == nullptr || region->rkey != key || region->pd != responder.pd ||
             (region->access & right) == 0) {
    return nullptr;
  }
  const uint32_t use = right == IBV_ACCESS_REMOTE_READ    ? IBV_ODP_SUPPORT_READ
                       : right == IBV_ACCESS_REMOTE_WRITE ? IBV_ODP_SUPPORT_WRITE
                                                          : IBV_ODP_SUPPORT_ATOMIC;
  return open_region(fabric, *region, address, length, use);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const Locked fabric;
  if (fabric->fails(Call::alloc_pd)) return refuse(ENOMEM);
  const uint32_t number = fabric->next_number++;
  return &(fabric->domains.add(number) = {context, number});
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const Locked fabric;
  const auto inside = [&](const auto& object) { return object.pd == pd; };
  if (fabric->regions.count_if(inside) + fabric->windows.count_if(inside) +
          fabric->shared_queues.count_if(inside) + fabric->queue_pairs.count_if(inside) >
      0) {
    return fabric->violation("dealloc_pd: it still has objects", EBUSY);
  }
  fabric->domains.remove(pd->handle);
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  const Locked fabric;
  if (fabric->fails(Call::reg_mr)) return refuse(ENOMEM);
  const Profile& profile = profile_of(pd->context);
  if (length == 0 || iova != reinterpret_cast<uintptr_t>(address)) {
    return refuse(fabric->violation("reg_mr: an empty or a renumbered range"));
  }
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return refuse(fabric->violation("reg_mr: a remote right to write without the local one"));
  }
  if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0) {
    fabric->violation("reg_mr: relaxed ordering loses the order between writes");
  }
  std::optional<size_t> locked = 0;
  if ((access & IBV_ACCESS_ON_DEMAND) == 0) {
    const size_t lead = iova % static_cast<size_t>(getpagesize());
    locked = fabric->lock_memory(lead + length);
    if (!locked) return nullptr;
    if (!populate(static_cast<std::byte*>(address) - lead, *locked, access)) {
      fabric->locked -= *locked;
      return refuse(EFAULT);
    }
  } else if (profile.on_demand == 0) {
    return refuse(EOPNOTSUPP);
  }
  const uint32_t number = fabric->next_number++;
  // The two keys differ, so that one in the other's place is caught.
  return &(fabric->regions.add(number) = {
               {pd->context, pd, address, length, number, number << 8 | 1, number << 8 | 2},
               access,
               *locked});
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* address, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<uintptr_t>(address),
                          static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* mr) {
  const Locked fabric;
  const auto bound_here = [&](const Window& window) {
    return window.binding && window.binding->region == mr->handle;
  };
  if (fabric->windows.count_if(bound_here) > 0) {
    return fabric->violation("dereg_mr: a window is bound to it");
  }
  for (auto& [number, queue_pair] : fabric->queue_pairs) {
    if (queue_pair.pd == mr->pd) place_all(queue_pair);
  }
  const auto* start = static_cast<const std::byte*>(mr->addr);
  auto& words = fabric->atomic_words;
  words.erase(words.lower_bound(start), words.lower_bound(start + mr->length));
  fabric->locked -= static_cast<Region*>(mr)->locked;
  fabric->regions.remove(mr->handle);
  return 0;
}
