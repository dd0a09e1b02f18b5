// The requester's side: which work request runs when, and how it completes.
#include "double/fabric.h"

namespace verbs_double {
namespace {

using Stage = Request::Stage;

bool fetches(const Request& request) {
  const ibv_wr_opcode opcode = request.work.opcode;
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
         opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ: return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return IBV_WC_COMP_SWAP;
    case IBV_WR_BIND_MW: return IBV_WC_BIND_MW;
    case IBV_WR_LOCAL_INV: return IBV_WC_LOCAL_INV;
    default: return IBV_WC_SEND;
  }
}

// Returns false if the request must be tried again.
bool execute(Fabric& fabric, QueuePair& queue_pair, Request& request) {
  std::optional<ibv_wc_status> status;
  if (request.doomed) {
    status = IBV_WC_GENERAL_ERR;
  } else if (request.work.opcode == IBV_WR_BIND_MW) {
    status = bind_window(fabric, queue_pair, request);
  } else if (request.work.opcode == IBV_WR_LOCAL_INV) {
    status = invalidate_window(fabric, queue_pair, request.work.invalidate_rkey);
  } else {
    status = deliver(fabric, queue_pair, request);
  }
  if (!status) return false;
  request.stage = Stage::done;
  request.status = *status;
  if (*status != IBV_WC_SUCCESS) fail_queue_pair(queue_pair);
  return true;
}

// Sends requests in order, a random number of them. READs and atomics are only sent, and so
// whatever follows them without a fence takes effect first.
void send_some(Fabric& fabric, QueuePair& queue_pair) {
  unsigned fetching = 0;
  for (Request& request : queue_pair.requests) {
    if (request.stage == Stage::sent) ++fetching;
    if (request.stage != Stage::posted) continue;
    if (queue_pair.phase != IBV_QPS_RTS || request.serial >= fabric.stalled_from) return;
    if ((request.work.send_flags & IBV_SEND_FENCE) != 0 && fetching > 0) return;
    if (fabric.one_in(4)) return;
    if (!fetches(request)) {
      if (!execute(fabric, queue_pair, request)) return;
    } else if (fetching++ < queue_pair.attributes.max_rd_atomic) {
      request.stage = Stage::sent;
    } else {
      return;
    }
  }
}

// Lets the responder answer some of what was sent. An atomic may pass an earlier READ or atomic;
// a READ passes nothing.
void answer_some(Fabric& fabric, QueuePair& queue_pair) {
  bool passing = false;
  for (Request& request : queue_pair.requests) {
    if (request.stage == Stage::posted || queue_pair.phase != IBV_QPS_RTS) return;
    if (request.stage != Stage::sent) continue;
    if (passing && request.work.opcode == IBV_WR_RDMA_READ) return;
    if (fabric.one_in(3)) {
      passing = true;
    } else if (!execute(fabric, queue_pair, request)) {
      return;
    }
  }
}

// Completions come in the order of posting. After the first failure everything is flushed,
// signalled or not.
void retire(Fabric& fabric, QueuePair& queue_pair) {
  for (auto& requests = queue_pair.requests; !requests.empty(); requests.pop_front()) {
    const Request& first = requests.front();
    const bool done = first.stage == Stage::done;
    if (!done && queue_pair.phase != IBV_QPS_ERR) return;
    ibv_wc entry{};
    entry.wr_id = first.work.wr_id;
    entry.status = done ? first.status : IBV_WC_WR_FLUSH_ERR;
    if (entry.status == IBV_WC_SUCCESS && queue_pair.flushing) entry.status = IBV_WC_WR_FLUSH_ERR;
    entry.opcode = completion_opcode(first.work.opcode);
    entry.byte_len = fetches(first) ? static_cast<uint32_t>(first.length) : 0;
    entry.qp_num = queue_pair.qp_num;
    ++queue_pair.retired;
    queue_pair.flushing = entry.status != IBV_WC_SUCCESS;
    if (queue_pair.flushing || queue_pair.signals_all ||
        (first.work.send_flags & IBV_SEND_SIGNALED) != 0) {
      complete(fabric, queue_pair.send_cq, {entry, queue_pair.retired}, false);
    }
  }
}

void flush_receives(Fabric& fabric, QueuePair& queue_pair) {
  for (const Receive& receive : queue_pair.receives) {
    ibv_wc entry{};
    entry.wr_id = receive.id;
    entry.status = IBV_WC_WR_FLUSH_ERR;
    entry.opcode = IBV_WC_RECV;
    entry.qp_num = queue_pair.qp_num;
    complete(fabric, queue_pair.recv_cq, {entry, 0}, false);
  }
  queue_pair.receives.clear();
}

}  // namespace

bool advance(Fabric& fabric) {
  bool work_left = false;
  for (auto& [number, queue_pair] : fabric.queue_pairs) {
    // Counted before the step, which may leave work with a queue pair that was already passed.
    work_left = work_left || !queue_pair.requests.empty() || !queue_pair.placements.empty();
    place_due(queue_pair);
    answer_some(fabric, queue_pair);
    send_some(fabric, queue_pair);
    retire(fabric, queue_pair);
    if (queue_pair.phase == IBV_QPS_ERR) flush_receives(fabric, queue_pair);
  }
  return work_left;
}

// The flushes follow in a later step, as they do on hardware.
void fail_queue_pair(QueuePair& queue_pair) {
  if (queue_pair.phase == IBV_QPS_ERR) return;
  queue_pair.phase = IBV_QPS_ERR;
  place_all(queue_pair);
  if (queue_pair.srq != nullptr) raise_event(queue_pair, IBV_EVENT_QP_LAST_WQE_REACHED);
  wake_nic();
}

}  // namespace verbs_double
