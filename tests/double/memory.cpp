// Protection domains, registrations, and what a key opens.
#include <sys/mman.h>

#include "double/fabric.h"

using namespace verbs_double;

namespace {

constexpr uint32_t scattered_by_cpu = 64;

bool covers(uint64_t start, uint64_t size, uint64_t address, uint64_t length) {
  return address >= start && address - start <= size && length <= size - (address - start);
}

std::byte* open_region(Fabric& fabric, const Region& region, uint64_t address, uint64_t length,
                       uint32_t on_demand_use) {
  const uint64_t start = region.start;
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
  return region.bytes + (address - start);
}

// Faults the pages in as pinning does, so holes and read-only memory refuse in the same way.
bool populate(std::byte* first_page, size_t size, unsigned access) {
  const bool write = (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0;
  return madvise(first_page, size, write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

Region& add_region(Fabric& fabric, ibv_pd* pd, uint64_t start, void* bytes, size_t length,
                   unsigned access) {
  const uint32_t number = fabric.next_number++;
  Region& region = fabric.regions.add(number);
  // The two keys differ, so that one in the other's place is caught.
  static_cast<ibv_mr&>(region) = {pd->context,    pd, nullptr, length, number, number << 8 | 1,
                                  number << 8 | 2};
  region.access = access;
  region.start = start;
  region.bytes = static_cast<std::byte*>(bytes);
  return region;
}

bool rights_are_sound(Fabric& fabric, unsigned access) {
  if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0) {
    fabric.violation("reg_mr: relaxed ordering loses the order between writes");
  }
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    fabric.violation("reg_mr: a remote right to write without the local one");
    return false;
  }
  return true;
}

}  // namespace

size_t verbs_double::gpu_regions() {
  return Locked()->regions.count_if([](const Region& region) { return region.on_gpu; });
}

bool verbs_double::is_on_gpu(const Fabric& fabric, const std::byte* bytes) {
  return 0 != fabric.regions.count_if([&](const Region& region) {
    return region.on_gpu && bytes >= region.bytes && bytes < region.bytes + region.length;
  });
}

std::byte* verbs_double::local_bytes(Fabric& fabric, const QueuePair& queue_pair,
                                     const ibv_sge& part, bool write, uint32_t on_demand_use) {
  const Region* region = fabric.regions.find(number_in(part.lkey));
  std::byte* bytes = nullptr;
  if (region != nullptr && region->lkey == part.lkey && region->pd == queue_pair.pd &&
      (!write || (region->access & IBV_ACCESS_LOCAL_WRITE) != 0)) {
    bytes = open_region(fabric, *region, part.addr, part.length, on_demand_use);
  }
  if (bytes != nullptr && region->on_gpu && write && part.length <= scattered_by_cpu) {
    fabric.violation("a result so small that mlx5 has the CPU write it lands in GPU memory");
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
  if (!rights_are_sound(*fabric, access)) return nullptr;
  const auto peer_memory = fabric->machine.peer_memory;
  void* on_gpu = peer_memory != nullptr ? peer_memory(address, length) : nullptr;
  std::optional<size_t> locked = 0;
  if (on_gpu != nullptr) {
    if ((access & IBV_ACCESS_ON_DEMAND) != 0) {
      return refuse(fabric->violation("reg_mr: a NIC cannot page GPU memory in"));
    }
  } else if ((access & IBV_ACCESS_ON_DEMAND) == 0) {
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
  Region& region =
      add_region(*fabric, pd, iova, on_gpu != nullptr ? on_gpu : address, length, access);
  region.addr = address;
  region.locked = *locked;
  region.on_gpu = on_gpu != nullptr;
  return &region;
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                          int access) {
  const Locked fabric;
  if (fabric->fails(Call::reg_mr)) return refuse(ENOMEM);
  if (fabric->machine.dma_buf == nullptr) return refuse(EOPNOTSUPP);
  const auto rights = static_cast<unsigned>(access);
  if (!rights_are_sound(*fabric, rights)) return nullptr;
  if ((rights & ~(remote_rights | IBV_ACCESS_LOCAL_WRITE)) != 0) {
    return refuse(fabric->violation("reg_dmabuf_mr: it takes no windows and no paging"));
  }
  if (length == 0 || (iova - offset) % static_cast<size_t>(getpagesize()) != 0) {
    return refuse(fabric->violation("reg_dmabuf_mr: it is empty, or its offsets in a page differ"));
  }
  void* bytes = fabric->machine.dma_buf(fd, offset, length);
  if (bytes == nullptr) return refuse(EINVAL);
  Region& region = add_region(*fabric, pd, iova, bytes, length, rights);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): libibverbs leaves the offset here, and no address
  region.addr = reinterpret_cast<void*>(offset);
  region.on_gpu = true;
  return &region;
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
  const std::byte* start = static_cast<Region*>(mr)->bytes;
  auto& words = fabric->atomic_words;
  words.erase(words.lower_bound(start), words.lower_bound(start + mr->length));
  fabric->locked -= static_cast<Region*>(mr)->locked;
  fabric->regions.remove(mr->handle);
  return 0;
}
