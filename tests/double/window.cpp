// Memory windows of type 2B.
#include "double/fabric.h"

namespace verbs_double {
namespace {

const char* fault_in_bind(const QueuePair& queue_pair, const Request& request, const Window* window,
                          const Region* region) {
  const ibv_mw_bind_info& wanted = request.work.bind_mw.bind_info;
  if (window == nullptr || region == nullptr) return "its window or region is gone";
  if (window->pd != queue_pair.pd || region->pd != queue_pair.pd) return "the domains differ";
  if (window->binding) return "the window is still bound";
  if (request.window_key != window->key) return "mw->rkey is not the window's last key";
  if (number_in(request.work.bind_mw.rkey) != window->handle) return "more than the tag changes";
  if (request.work.bind_mw.rkey == window->key) return "the last key would come back to life";
  if ((region->access & IBV_ACCESS_MW_BIND) == 0) return "the region allows no windows";
  if ((wanted.mw_access_flags & ~remote_rights) != 0) return "a right is not a remote one";
  if ((wanted.mw_access_flags & ~unsigned{IBV_ACCESS_REMOTE_READ}) != 0 &&
      (region->access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return "the region is not writable";
  }
  if (wanted.length == 0) return "the range is empty";
  if (wanted.addr < region->start || wanted.addr + wanted.length > region->start + region->length) {
    return "the range leaves the region";
  }
  return nullptr;
}

}  // namespace

ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type) {
  const Locked fabric;
  if (fabric->fails(Call::alloc_mw)) return refuse(ENOMEM);
  if (profile_of(pd->context).windows == Windows::none || type != IBV_MW_TYPE_2) {
    return refuse(EOPNOTSUPP);
  }
  const uint32_t number = fabric->next_number++;
  const uint32_t key = number << 8 | 0xf0;  // the tag wraps soon
  return &(fabric->windows.add(number) = {{pd->context, pd, key, number, type}, key, {}});
}

int dealloc_mw(ibv_mw* mw) {
  const Locked fabric;
  if (const auto& binding = static_cast<Window*>(mw)->binding) {
    place_all(*fabric->queue_pairs.find(binding->queue_pair));
  }
  fabric->windows.remove(mw->handle);
  return 0;
}

ibv_wc_status bind_window(Fabric& fabric, const QueuePair& queue_pair, const Request& request) {
  // No attribute tells of these two, so to try is no breach.
  const Profile& profile = profile_of(queue_pair.context);
  if (profile.windows == Windows::unbindable ||
      request.work.bind_mw.bind_info.length > profile.max_window) {
    return IBV_WC_MW_BIND_ERR;
  }
  Window* window = fabric.windows.find(number_in(request.window_key));
  const Region* region = fabric.regions.find(number_in(request.region_key));
  if (const char* fault = fault_in_bind(queue_pair, request, window, region)) {
    fabric.violation(std::string("bind: ") + fault);
    return IBV_WC_MW_BIND_ERR;
  }
  const ibv_mw_bind_info& wanted = request.work.bind_mw.bind_info;
  window->key = request.work.bind_mw.rkey;
  window->binding = {region->handle, queue_pair.qp_num, wanted.addr, wanted.length,
                     wanted.mw_access_flags};
  return IBV_WC_SUCCESS;
}

ibv_wc_status invalidate_window(Fabric& fabric, QueuePair& queue_pair, uint32_t key) {
  Window* window = fabric.windows.find(number_in(key));
  if (window == nullptr || window->key != key || !window->binding) {
    fabric.violation("invalidate: the key is not live");
    return IBV_WC_MW_BIND_ERR;
  }
  if (window->binding->queue_pair != queue_pair.qp_num) {
    fabric.violation("invalidate: another queue pair bound the window");
    return IBV_WC_MW_BIND_ERR;
  }
  place_all(queue_pair);
  if (!profile_of(queue_pair.context).ignores_invalidation) window->binding.reset();
  return IBV_WC_SUCCESS;
}

}  // namespace verbs_double
