// Accepting work. Nothing here touches a buffer, unless it is inlined.
#include "double/fabric.h"

namespace verbs_double {
namespace {

const char* fault_in(const QueuePair& queue_pair, const ibv_send_wr& work, uint64_t length) {
  const Profile& profile = profile_of(queue_pair.context);
  const bool inlined = (work.send_flags & IBV_SEND_INLINE) != 0;
  if (queue_pair.phase != IBV_QPS_RTS && queue_pair.phase != IBV_QPS_ERR) {
    return "the queue pair is not ready to send";
  }
  if (queue_pair.posted - queue_pair.freed >= queue_pair.limits.max_send_wr) {
    return "the send queue is full until a later completion is polled";
  }
  if (static_cast<uint32_t>(work.num_sge) > queue_pair.limits.max_send_sge) return "too many parts";
  if (length > profile.max_message) return "the message is too long";
  if (inlined && length > queue_pair.limits.max_inline_data) return "too much to inline";
  switch (work.opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return nullptr;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      if (!profile.atomics) return "the device has no atomics";
      if (length != 8 || work.wr.atomic.remote_addr % 8 != 0)
        return "an atomic takes an aligned word";
      [[fallthrough]];
    case IBV_WR_RDMA_READ:
      if (queue_pair.phase == IBV_QPS_RTS && queue_pair.attributes.max_rd_atomic == 0) {
        return "the queue pair may have no read in flight";
      }
      [[fallthrough]];
    case IBV_WR_BIND_MW:
    case IBV_WR_LOCAL_INV: return inlined ? "that opcode cannot be inlined" : nullptr;
    default: return "an opcode that not every device has";
  }
}

int accept(Fabric& fabric, QueuePair& queue_pair, const ibv_send_wr& work) {
  Request request{};
  request.work = work;
  for (const ibv_sge& part : std::span(work.sg_list, static_cast<size_t>(work.num_sge))) {
    // mlx5 skips an empty part, and older NICs read its length as 2 GiB.
    if (part.length == 0) return fabric.violation("post_send: a part of length 0");
    request.gather.push_back(part);
    request.length += part.length;
  }
  if (const char* fault = fault_in(queue_pair, work, request.length)) {
    return fabric.violation(std::string("post_send: ") + fault);
  }
  if ((work.send_flags & IBV_SEND_INLINE) != 0) {
    for (const ibv_sge& part : request.gather) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs passes addresses as integers
      const auto* bytes = reinterpret_cast<const std::byte*>(part.addr);
      request.inlined.insert(request.inlined.end(), bytes, bytes + part.length);
    }
  }
  if (work.opcode == IBV_WR_BIND_MW) {
    request.window_key = work.bind_mw.mw->rkey;
    request.region_key = work.bind_mw.bind_info.mr->lkey;
  }
  device_of(queue_pair.context).bytes_carried += request.length;
  request.doomed = fabric.fails(Call::work_request);
  request.serial = fabric.counts[static_cast<size_t>(Call::work_request)];
  queue_pair.requests.push_back(std::move(request));
  ++queue_pair.posted;
  return 0;
}

int accept_receives(Fabric& fabric, std::deque<Receive>& receives, uint32_t depth, uint32_t parts,
                    ibv_recv_wr* work, ibv_recv_wr** refused) {
  for (; work != nullptr; work = work->next) {
    *refused = work;
    if (fabric.fails(Call::post_recv)) return errno = ENOMEM;
    if (receives.size() >= depth) return fabric.violation("post_recv: the queue is full", ENOMEM);
    if (static_cast<uint32_t>(work->num_sge) > parts)
      return fabric.violation("post_recv: too many parts");
    receives.push_back({work->wr_id, {work->sg_list, work->sg_list + work->num_sge}});
  }
  return 0;
}

}  // namespace

int post_send(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused) {
  const Locked fabric;
  wake_nic();
  // Each link of a chain counts as a call, so that a chain can fail half way.
  for (; work != nullptr; work = work->next) {
    const int error = fabric->fails(Call::post_send)
                          ? ENOMEM
                          : accept(*fabric, *static_cast<QueuePair*>(qp), *work);
    if (error == 0) continue;
    *refused = work;
    return errno = error;
  }
  return 0;
}

int post_recv(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** refused) {
  const Locked fabric;
  auto& queue_pair = *static_cast<QueuePair*>(qp);
  if (qp->srq != nullptr || queue_pair.phase == IBV_QPS_RESET) {
    *refused = work;
    return fabric->violation("post_recv: the queue pair takes no receives");
  }
  wake_nic();
  return accept_receives(*fabric, queue_pair.receives, queue_pair.limits.max_recv_wr,
                         queue_pair.limits.max_recv_sge, work, refused);
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** refused) {
  const Locked fabric;
  auto& queue = *static_cast<SharedQueue*>(srq);
  return accept_receives(*fabric, queue.receives, queue.limits.max_wr, queue.limits.max_sge, work,
                         refused);
}

}  // namespace verbs_double
