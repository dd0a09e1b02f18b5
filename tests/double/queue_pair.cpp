// Making, connecting and destroying queue pairs and shared receive queues.
#include "double/fabric.h"

using namespace verbs_double;

namespace {

constexpr size_t shared_slot_bytes = 64;

// libibverbs waits for ever; another thread that is handling the event needs far less than this.
constexpr auto longest_acknowledgement = std::chrono::seconds(5);

struct Transition {
  ibv_qp_state from;
  int required;
  int optional;
};

std::optional<Transition> transition_to(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_INIT:
      return {{IBV_QPS_RESET, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0}};
    case IBV_QPS_RTR:
      return {{IBV_QPS_INIT,
               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
               0}};
    case IBV_QPS_RTS:
      return {{IBV_QPS_RTR,
               IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_MAX_QP_RD_ATOMIC,
               IBV_QP_MIN_RNR_TIMER}};
    default: return std::nullopt;
  }
}

const char* to_init(ibv_qp_attr& kept, const ibv_qp_attr& given, const Device& device) {
  if (given.port_num != 1) return "no such port";
  const std::vector<uint16_t>& keys = device.profile.partition_keys;
  if (given.pkey_index >= keys.size() || (keys[given.pkey_index] & 0x7fff) == 0) {
    return "that P_Key is not valid";
  }
  kept.pkey_index = given.pkey_index;
  kept.qp_access_flags = given.qp_access_flags;
  return nullptr;
}

const char* to_ready_to_receive(ibv_qp_attr& kept, const ibv_qp_attr& given, const Device& device) {
  const ibv_ah_attr& path = given.ah_attr;
  if (path.port_num != 1) return "the path names no port";
  if (device.profile.link != Link::infiniband && path.is_global == 0) return "RoCE needs a GRH";
  if (path.is_global != 0 && path.grh.sgid_index >= device.gids.size()) return "no such GID";
  if (path.is_global != 0 && path.grh.hop_limit == 0) return "the hop limit is 0";
  if (given.path_mtu < IBV_MTU_256 || given.path_mtu > device.profile.mtu) {
    return "the port does not have that MTU";
  }
  if (given.max_dest_rd_atomic > device.profile.max_reads) return "too many reads to answer";
  kept.ah_attr = path;
  kept.path_mtu = given.path_mtu;
  kept.dest_qp_num = given.dest_qp_num;
  kept.rq_psn = given.rq_psn;
  kept.max_dest_rd_atomic = given.max_dest_rd_atomic;
  return nullptr;
}

const char* to_ready_to_send(ibv_qp_attr& kept, const ibv_qp_attr& given, const Device& device) {
  if (given.timeout == 0) return "timeout 0 waits for a dead peer for ever";
  if (given.timeout > 31 || given.retry_cnt > 7 || given.rnr_retry > 7) return "a field overflows";
  if (given.timeout > device.profile.max_timeout) return "the driver would ignore that timeout";
  if (given.max_rd_atomic > device.profile.max_reads) return "too many reads in flight";
  kept.sq_psn = given.sq_psn;
  kept.timeout = given.timeout;
  kept.retry_cnt = given.retry_cnt;
  kept.rnr_retry = given.rnr_retry;
  kept.max_rd_atomic = given.max_rd_atomic;
  return nullptr;
}

const char* step(QueuePair& queue_pair, const ibv_qp_attr& given, int mask) {
  const auto transition = transition_to(given.qp_state);
  if (!transition || transition->from != queue_pair.phase) return "no such transition";
  if ((mask & ~transition->optional) != (transition->required | IBV_QP_STATE)) {
    return "the mask does not fit the transition";
  }
  const Device& device = device_of(queue_pair.context);
  if (given.qp_state == IBV_QPS_INIT) return to_init(queue_pair.attributes, given, device);
  if (given.qp_state == IBV_QPS_RTR)
    return to_ready_to_receive(queue_pair.attributes, given, device);
  return to_ready_to_send(queue_pair.attributes, given, device);
}

void purge_completions(ibv_cq* cq, uint32_t queue_pair) {
  std::erase_if(static_cast<CompletionQueue*>(cq)->entries,
                [&](const Completion& each) { return each.entry.qp_num == queue_pair; });
}

}  // namespace

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* wanted) {
  const Locked fabric;
  if (fabric->fails(Call::create_qp)) return refuse(ENOMEM);
  const Profile& profile = profile_of(pd->context);
  ibv_qp_cap& limits = wanted->cap;
  if (wanted->qp_type != IBV_QPT_RC || !profile.reliable_connections) return refuse(EOPNOTSUPP);
  // No attribute gives this limit, so to be refused is the only way to find it.
  if (limits.max_inline_data > profile.max_inline) {
    if (!profile.lowers_inline_silently) return refuse(EINVAL);
    limits.max_inline_data = profile.max_inline;
  }
  if (std::max(limits.max_send_wr, limits.max_recv_wr) > profile.max_queue_depth ||
      std::max(limits.max_send_sge, limits.max_recv_sge) > profile.max_gather) {
    return refuse(fabric->violation("create_qp: more than the device's attributes allow"));
  }
  if (profile.provider == Provider::hns &&
      (limits.max_send_wr == 0 || (limits.max_recv_wr != 0 && limits.max_recv_sge == 0))) {
    return refuse(fabric->violation("create_qp: hns refuses a queue that can hold nothing"));
  }
  const auto foreign = [&](const auto* part) {
    return part == nullptr || part->context != pd->context;
  };
  if (foreign(wanted->send_cq) || foreign(wanted->recv_cq) ||
      (wanted->srq != nullptr && foreign(wanted->srq))) {
    return refuse(fabric->violation("create_qp: a queue is missing or another device's"));
  }
  if (fabric->queue_pairs.count_if([&](const ibv_qp& qp) {
        return qp.context->device == pd->context->device;
      }) >= static_cast<size_t>(profile.max_queue_pairs)) {
    return refuse(ENOMEM);
  }
  const auto locked = fabric->lock_memory(pinned_by_queue_pair(profile.provider, limits));
  if (!locked) return nullptr;
  const uint32_t number = fabric->next_number++;
  QueuePair& queue_pair = fabric->queue_pairs.add(number);
  queue_pair.context = pd->context;
  queue_pair.qp_context = wanted->qp_context;
  queue_pair.pd = pd;
  queue_pair.send_cq = wanted->send_cq;
  queue_pair.recv_cq = wanted->recv_cq;
  queue_pair.srq = wanted->srq;
  queue_pair.handle = queue_pair.qp_num = number;
  queue_pair.qp_type = IBV_QPT_RC;
  queue_pair.limits = limits;
  queue_pair.signals_all = wanted->sq_sig_all != 0;
  queue_pair.locked = *locked;
  return &queue_pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* given, int mask) {
  const Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(qp);
  if (mask == IBV_QP_STATE && given->qp_state == IBV_QPS_ERR) {
    fail_queue_pair(queue_pair);
  } else if (mask == IBV_QP_STATE && given->qp_state == IBV_QPS_RESET) {
    place_all(queue_pair);
    queue_pair.requests.clear();  // they never complete
    queue_pair.flushing = false;
  } else if (fabric->fails(Call::modify_qp) || queue_pair.phase == IBV_QPS_ERR) {
    return errno = EINVAL;
  } else if (Device& device = device_of(qp->context);
             given->qp_state == IBV_QPS_RTR &&
             device.routes_sought++ < device.profile.routes_timed_out) {
    return errno = ETIMEDOUT;
  } else if (const char* fault = step(queue_pair, *given, mask)) {
    return fabric->violation(std::string("modify_qp: ") + fault);
  }
  queue_pair.state = queue_pair.phase = given->qp_state;
  return 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* /*initial*/) {
  const Locked fabric;
  if (mask != IBV_QP_STATE) return fabric->violation("query_qp: the double knows only the state");
  attributes->qp_state = static_cast<QueuePair*>(qp)->phase;
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
  Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(qp);
  if (!fabric->acknowledged.wait_for(fabric.lock(), longest_acknowledgement,
                                     [&] { return queue_pair.unacknowledged == 0; })) {
    return fabric->violation("destroy_qp: it would wait for ever for an acknowledgement", EBUSY);
  }
  const auto bound_here = [&](const Window& window) {
    return window.binding && window.binding->queue_pair == qp->qp_num;
  };
  if (fabric->windows.count_if(bound_here) > 0) {
    return fabric->violation("destroy_qp: a window is bound through it", EBUSY);
  }
  place_all(queue_pair);
  context_of(qp->context).events.drop_if([&](const ibv_async_event& event) {
    return concerns_queue_pair(event.event_type) && event.element.qp == qp;
  });
  if (profile_of(qp->context).purges_completions) {
    purge_completions(qp->send_cq, qp->qp_num);
    purge_completions(qp->recv_cq, qp->qp_num);
  }
  fabric->locked -= queue_pair.locked;
  fabric->queue_pairs.remove(qp->qp_num);
  return 0;
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* wanted) {
  const Locked fabric;
  if (fabric->fails(Call::create_srq)) return refuse(ENOMEM);
  const Profile& profile = profile_of(pd->context);
  if (!profile.shared_receive_queues) return refuse(EOPNOTSUPP);
  const ibv_srq_attr& limits = wanted->attr;
  if (limits.max_wr == 0 || limits.max_wr > profile.max_queue_depth ||
      limits.max_sge > profile.max_gather) {
    return refuse(fabric->violation("create_srq: not what the device's attributes allow"));
  }
  const auto locked = fabric->lock_memory(limits.max_wr * shared_slot_bytes);
  if (!locked) return nullptr;
  const uint32_t number = fabric->next_number++;
  SharedQueue& queue = fabric->shared_queues.add(number);
  queue.context = pd->context;
  queue.srq_context = wanted->srq_context;
  queue.pd = pd;
  queue.handle = number;
  queue.limits = limits;
  queue.locked = *locked;
  return &queue;
}

int ibv_destroy_srq(ibv_srq* srq) {
  const Locked fabric;
  if (fabric->queue_pairs.count_if([&](const ibv_qp& qp) { return qp.srq == srq; }) > 0) {
    return fabric->violation("destroy_srq: a queue pair uses it", EBUSY);
  }
  fabric->locked -= static_cast<SharedQueue*>(srq)->locked;
  fabric->shared_queues.remove(srq->handle);
  return 0;
}
