// Finding, opening and asking about devices.
#include <endian.h>

#include "double/fabric.h"

using namespace verbs_double;

namespace {

int describe_device(ibv_context* context, const ibv_query_device_ex_input* /*input*/,
                    ibv_device_attr_ex* extended, size_t /*size*/) {
  const Locked fabric;
  if (fabric->fails(Call::query_device)) return errno = EIO;
  const Profile& profile = profile_of(context);
  *extended = {};
  ibv_device_attr& attributes = extended->orig_attr;
  attributes.vendor_id = profile.vendor;
  attributes.vendor_part_id = profile.part;
  attributes.max_mr_size = ~uint64_t{0};
  attributes.max_qp = profile.max_queue_pairs;
  attributes.max_qp_wr = static_cast<int>(profile.max_queue_depth);
  attributes.max_sge = attributes.max_sge_rd = static_cast<int>(profile.max_gather);
  attributes.max_cq = attributes.max_mr = attributes.max_pd = 1 << 16;
  if (profile.shared_receive_queues) {
    attributes.max_srq = 1 << 16;
    attributes.max_srq_wr = attributes.max_qp_wr;
    attributes.max_srq_sge = attributes.max_sge;
  }
  attributes.max_cqe = max_completions;
  attributes.max_qp_rd_atom = attributes.max_qp_init_rd_atom = profile.max_reads;
  attributes.atomic_cap = profile.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  attributes.max_pkeys = static_cast<uint16_t>(profile.partition_keys.size());
  attributes.phys_port_cnt = 1;
  extended->phys_port_cnt_ex = 1;
  if (profile.windows != Windows::none) {
    attributes.device_cap_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
    attributes.max_mw = 1 << 16;
  }
  if (profile.on_demand != 0) {
    extended->odp_caps.general_caps = IBV_ODP_SUPPORT;
    extended->odp_caps.per_transport_caps.rc_odp_caps = profile.on_demand;
  }
  return 0;
}

int describe_port(ibv_context* context, uint8_t port, ibv_port_attr* attributes, size_t /*size*/) {
  const Locked fabric;
  if (fabric->fails(Call::query_port)) return errno = EIO;
  if (port != 1) return fabric->violation("query_port: no such port");
  const Device& device = device_of(context);
  const bool infiniband = device.profile.link == Link::infiniband;
  *attributes = {};
  attributes->state = device.profile.port_state;
  attributes->max_mtu = IBV_MTU_4096;
  attributes->active_mtu = device.profile.mtu;
  attributes->gid_tbl_len = device.profile.gid_table_size;
  attributes->max_msg_sz = device.profile.max_message;
  attributes->pkey_tbl_len = static_cast<uint16_t>(device.profile.partition_keys.size());
  attributes->lid = infiniband ? device.lid : 0;
  attributes->link_layer = infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  attributes->flags = infiniband ? 0 : IBV_QPF_GRH_REQUIRED;
  return 0;
}

}  // namespace

ibv_device** ibv_get_device_list(int* count) {
  const Locked fabric;
  if (fabric->fails(Call::get_device_list)) return refuse(ENOMEM);
  auto* list = new ibv_device*[fabric->devices.size() + 1]();
  for (size_t i = 0; i < fabric->devices.size(); ++i) list[i] = &fabric->devices[i];
  if (count != nullptr) *count = static_cast<int>(fabric->devices.size());
  ++fabric->device_lists;
  return list;
}

void ibv_free_device_list(ibv_device** list) {
  --Locked()->device_lists;
  delete[] list;
}

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  const Locked fabric;
  if (fabric->fails(Call::open_device)) return refuse(EACCES);
  Context& opened = fabric->contexts.emplace_back();
  opened.sz = sizeof(verbs_context);
  opened.query_device_ex = describe_device;
  opened.query_port = describe_port;
  ibv_context& context = opened.context;
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
  context.device = device;
  context.cmd_fd = -1;
  context.async_fd = opened.events.descriptor();
  context.num_comp_vectors = 1;
  context.ops.alloc_mw = alloc_mw;
  context.ops.dealloc_mw = dealloc_mw;
  context.ops.poll_cq = poll_cq;
  context.ops.req_notify_cq = req_notify_cq;
  context.ops.post_send = post_send;
  context.ops.post_recv = post_recv;
  context.ops.post_srq_recv = post_srq_recv;
  start_nic();
  return &context;
}

int ibv_close_device(ibv_context* context) {
  Locked fabric;
  const auto inside = [&](const auto& object) { return object.context == context; };
  if (fabric->domains.count_if(inside) + fabric->completion_queues.count_if(inside) > 0 ||
      std::any_of(fabric->channels.begin(), fabric->channels.end(), inside)) {
    return fabric->violation("close_device: it still has objects", EBUSY);
  }
  fabric->contexts.remove_if([&](const Context& each) { return &each.context == context; });
  if (fabric->contexts.empty()) stop_nic(fabric);
  return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  ibv_device_attr_ex extended{};
  const int error = describe_device(context, nullptr, &extended, sizeof extended);
  *attributes = extended.orig_attr;
  return error;
}

// The inline wrapper of this name refers to it, but prefers the context's own function.
int(ibv_query_port)(ibv_context* /*context*/, uint8_t /*port*/, _compat_ibv_port_attr* /*old*/) {
  return Locked()->violation("query_port: called through the old binary interface", EOPNOTSUPP);
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port, uint32_t index, ibv_gid_entry* entry,
                      uint32_t /*flags*/, size_t /*size*/) {
  const Locked fabric;
  if (fabric->fails(Call::query_gid)) return errno = EIO;
  if (port != 1) return fabric->violation("query_gid: no such port");
  const auto& gids = device_of(context).gids;
  if (index >= gids.size()) return errno = ENODATA;
  *entry = gids[index];
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t most,
                             uint32_t /*flags*/, size_t /*size*/) {
  const Locked fabric;
  if (fabric->fails(Call::query_gid)) return -EIO;
  const auto& gids = device_of(context).gids;
  if (most < gids.size() || most * sizeof *entries > UINT16_MAX) return -EINVAL;
  std::copy(gids.begin(), gids.end(), entries);
  return static_cast<ssize_t>(gids.size());
}

int ibv_query_gid(ibv_context* context, uint8_t port, int index, ibv_gid* gid) {
  ibv_gid_entry entry{};
  const int error = ibv_query_gid_ex(context, port, static_cast<uint32_t>(index), &entry, 0);
  *gid = entry.gid;
  return error == 0 || error == ENODATA ? 0 : -1;
}

int ibv_query_pkey(ibv_context* context, uint8_t port, int index, __be16* key) {
  const std::vector<uint16_t>& keys = profile_of(context).partition_keys;
  if (port != 1 || index < 0 || index >= std::ssize(keys)) return -1;
  *key = htobe16(keys[index]);
  return 0;
}

ibv_fork_status ibv_is_fork_initialized() { return Locked()->machine.fork_status; }

int ibv_fork_init() {
  const Locked fabric;
  if (fabric->machine.fork_status != IBV_FORK_DISABLED) return 0;
  if (fabric->counts[static_cast<size_t>(Call::reg_mr)] > 0) return EINVAL;
  fabric->machine.fork_status = IBV_FORK_ENABLED;
  return 0;
}
