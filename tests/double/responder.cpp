// The network and the responder's side: whether a request arrives, and what it does there.
#include <cstring>
#include <utility>

#include "double/fabric.h"

namespace verbs_double {
namespace {

using Outcome = std::optional<ibv_wc_status>;
using namespace std::chrono_literals;

constexpr auto not_ready_delay = 1ms;
constexpr uint8_t retry_for_ever = 7;

Outcome retry(Request& request, Clock::time_point now, Clock::duration patience,
              ibv_wc_status at_last) {
  if (!request.retrying_since) request.retrying_since = now;
  return now - *request.retrying_since < patience ? Outcome{} : at_last;
}

// Whether the outage has taken every try of this request so far. The tries are counted from the
// first, so the answer does not depend on when this thread gets to run.
bool is_lost(Fabric& fabric, Request& request, Clock::time_point now, Clock::duration interval,
             uint8_t retries) {
  if (const auto length = std::exchange(fabric.next_outage, {})) fabric.outage_ends = now + *length;
  const auto first = request.retrying_since.value_or(now);
  return first + std::min<int64_t>((now - first) / interval, retries) * interval <
         fabric.outage_ends;
}

// Both queue pairs fail, and the responder's owner hears of it only by an event.
ibv_wc_status reject(QueuePair& responder, ibv_wc_status status) {
  raise_event(responder,
              status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  fail_queue_pair(responder);
  return status;
}

bool routes(const QueuePair& from, const QueuePair& to) {
  const Device& here = device_of(from.context);
  const Device& there = device_of(to.context);
  const ibv_ah_attr& path = from.attributes.ah_attr;
  if (here.profile.link != there.profile.link || here.profile.network != there.profile.network ||
      here.profile.port_state != IBV_PORT_ACTIVE || from.attributes.dest_qp_num != to.qp_num) {
    return false;
  }
  const bool infiniband = here.profile.link == Link::infiniband;
  if (infiniband && path.dlid != there.lid) return false;
  constexpr uint16_t full_member = 0x8000;
  const uint16_t ours = here.profile.partition_keys[from.attributes.pkey_index];
  const uint16_t theirs = there.profile.partition_keys[to.attributes.pkey_index];
  if ((ours | full_member) != (theirs | full_member) || ((ours | theirs) & full_member) == 0 ||
      path.sl != here.profile.service_level.value_or(path.sl) ||
      path.grh.traffic_class != here.profile.traffic_class.value_or(path.grh.traffic_class)) {
    return false;
  }
  if (path.is_global == 0) return true;
  const uint8_t index = infiniband ? 0 : routable_gid_index;
  return path.grh.sgid_index == index &&
         std::memcmp(path.grh.dgid.raw, there.gids[index].gid.raw, sizeof(ibv_gid)) == 0;
}

const char* mismatch(const QueuePair& requester, const QueuePair& responder, uint64_t length) {
  const ibv_qp_attr& ours = requester.attributes;
  const ibv_qp_attr& theirs = responder.attributes;
  if (ours.sq_psn != theirs.rq_psn) return "the two ends disagree on the first packet's number";
  if (ours.max_rd_atomic > theirs.max_dest_rd_atomic) {
    return "more reads may be in flight than the responder can answer";
  }
  if (ours.path_mtu != theirs.path_mtu &&
      length > uint64_t{128} << std::min(ours.path_mtu, theirs.path_mtu)) {
    return "the two ends disagree on the MTU";
  }
  if (length > profile_of(responder.context).max_message) {
    return "the message is too long for the responder";
  }
  return nullptr;
}

// The source is read only now, however long ago the request was posted.
std::optional<std::vector<std::byte>> gather(Fabric& fabric, const QueuePair& requester,
                                             const Request& request) {
  if ((request.work.send_flags & IBV_SEND_INLINE) != 0) return request.inlined;
  std::vector<std::byte> payload;
  for (const ibv_sge& part : request.gather) {
    const std::byte* bytes = local_bytes(fabric, requester, part, false, IBV_ODP_SUPPORT_SEND);
    if (bytes == nullptr) return std::nullopt;
    payload.insert(payload.end(), bytes, bytes + part.length);
  }
  return payload;
}

// What a NIC with that defect makes of the payload, in `room`.
std::span<const std::byte> corrupted(const QueuePair& receiver, std::span<const std::byte> payload,
                                     std::vector<std::byte>& room) {
  if (payload.size() < profile_of(receiver.context).corrupts_from) return payload;
  room.assign(payload.begin(), payload.end());
  room[room.size() / 2] ^= std::byte{1};
  return room;
}

ibv_wc_status scatter(Fabric& fabric, const QueuePair& owner, const std::vector<ibv_sge>& parts,
                      std::span<const std::byte> payload, uint32_t on_demand_use) {
  std::vector<std::byte> room;
  payload = corrupted(owner, payload, room);
  for (const ibv_sge& part : parts) {
    std::byte* bytes = local_bytes(fabric, owner, part, true, on_demand_use);
    if (bytes == nullptr) return IBV_WC_LOC_PROT_ERR;
    const size_t size = std::min<size_t>(part.length, payload.size());
    copy_as_nic(bytes, payload.data(), size);
    payload = payload.subspan(size);
  }
  if (payload.empty()) return IBV_WC_SUCCESS;
  fabric.violation("a message is longer than its receive");
  return IBV_WC_LOC_LEN_ERR;
}

std::byte* target_of(Fabric& fabric, const QueuePair& responder, uint32_t key, uint64_t address,
                     uint64_t length, unsigned right) {
  if ((responder.attributes.qp_access_flags & right) == 0) return nullptr;
  return remote_bytes(fabric, responder, key, address, length, right);
}

// A READ of no bytes checks no key and does not reach memory, so it flushes nothing.
ibv_wc_status read(Fabric& fabric, const QueuePair& requester, QueuePair& responder,
                   const Request& request) {
  if (request.length == 0) return IBV_WC_SUCCESS;
  const auto& remote = request.work.wr.rdma;
  const std::byte* source = target_of(fabric, responder, remote.rkey, remote.remote_addr,
                                      request.length, IBV_ACCESS_REMOTE_READ);
  if (source == nullptr) return reject(responder, IBV_WC_REM_ACCESS_ERR);
  place_before(fabric, responder, source, true);
  return scatter(fabric, requester, request.gather, {source, request.length}, IBV_ODP_SUPPORT_READ);
}

// A load and a later store: atomic within this NIC, and with nothing else.
ibv_wc_status update(Fabric& fabric, const QueuePair& requester, QueuePair& responder,
                     const Request& request) {
  const auto& remote = request.work.wr.atomic;
  auto* word = reinterpret_cast<uint64_t*>(
      target_of(fabric, responder, remote.rkey, remote.remote_addr, 8, IBV_ACCESS_REMOTE_ATOMIC));
  if (word == nullptr) return reject(responder, IBV_WC_REM_ACCESS_ERR);
  const Device* device = &device_of(responder.context);
  if (fabric.atomic_words.try_emplace(word, device).first->second != device) {
    fabric.violation("two NICs execute atomics on one word");
  }
  place_before(fabric, responder, reinterpret_cast<std::byte*>(word), false);
  const uint64_t old = __atomic_load_n(word, __ATOMIC_ACQUIRE);
  const bool adds = request.work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  if (adds || old == remote.compare_add) {
    const uint64_t value = adds ? old + remote.compare_add : remote.swap;
    place_atomic_later(fabric, responder, word, old, value);
  }
  return scatter(fabric, requester, request.gather, std::as_bytes(std::span(&old, 1)),
                 IBV_ODP_SUPPORT_ATOMIC);
}

// A receive's completion comes after every earlier WRITE of its queue pair is in memory.
ibv_wc_status consume(Fabric& fabric, QueuePair& responder, std::deque<Receive>& receives,
                      const Request& request, std::span<const std::byte> payload) {
  const Receive receive = std::move(receives.front());
  receives.pop_front();
  place_all(responder);
  const ibv_wr_opcode opcode = request.work.opcode;
  const bool written = opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const uint32_t use = responder.srq != nullptr ? IBV_ODP_SUPPORT_SRQ_RECV : IBV_ODP_SUPPORT_RECV;
  ibv_wc entry{};
  entry.wr_id = receive.id;
  entry.status =
      written ? IBV_WC_SUCCESS : scatter(fabric, responder, receive.scatter, payload, use);
  entry.opcode = written ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
  entry.byte_len = static_cast<uint32_t>(payload.size());
  entry.qp_num = responder.qp_num;
  if (opcode != IBV_WR_SEND) {
    entry.wc_flags = IBV_WC_WITH_IMM;
    entry.imm_data = request.work.imm_data;
  }
  complete(fabric, responder.recv_cq, {entry, 0},
           (request.work.send_flags & IBV_SEND_SOLICITED) != 0);
  return entry.status == IBV_WC_SUCCESS ? IBV_WC_SUCCESS
                                        : reject(responder, IBV_WC_REM_INV_REQ_ERR);
}

Outcome write_or_send(Fabric& fabric, const QueuePair& requester, QueuePair& responder,
                      Request& request) {
  const ibv_wr_opcode opcode = request.work.opcode;
  auto& receives = responder.srq != nullptr ? static_cast<SharedQueue*>(responder.srq)->receives
                                            : responder.receives;
  if (opcode != IBV_WR_RDMA_WRITE && receives.empty()) {
    ++fabric.refused_messages;
    const uint8_t retries = requester.attributes.rnr_retry;
    if (retries == retry_for_ever) return std::nullopt;
    return retry(request, Clock::now(), retries * not_ready_delay, IBV_WC_RNR_RETRY_EXC_ERR);
  }
  const auto payload = gather(fabric, requester, request);
  if (!payload) return IBV_WC_LOC_PROT_ERR;
  if ((opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) && !payload->empty()) {
    const auto& remote = request.work.wr.rdma;
    std::byte* target = target_of(fabric, responder, remote.rkey, remote.remote_addr,
                                  request.length, IBV_ACCESS_REMOTE_WRITE);
    if (target == nullptr) return reject(responder, IBV_WC_REM_ACCESS_ERR);
    std::vector<std::byte> room;
    place_later(fabric, responder, target, corrupted(responder, *payload, room));
  }
  if (opcode == IBV_WR_RDMA_WRITE) return IBV_WC_SUCCESS;
  return consume(fabric, responder, receives, request, *payload);
}

}  // namespace

Outcome deliver(Fabric& fabric, QueuePair& requester, Request& request) {
  const ibv_qp_attr& attributes = requester.attributes;
  QueuePair* responder = fabric.queue_pairs.find(attributes.dest_qp_num);
  const Clock::duration interval =
      4096ns * (int64_t{1} << attributes.timeout) / fabric.machine.speedup;
  // Read once, or a pause between two readings could skip the try that gets through.
  const auto now = Clock::now();
  if (is_lost(fabric, request, now, interval, attributes.retry_cnt) || responder == nullptr ||
      responder->phase < IBV_QPS_RTR || responder->phase == IBV_QPS_ERR ||
      !routes(requester, *responder) || !routes(*responder, requester)) {
    return retry(request, now, interval * (attributes.retry_cnt + 1), IBV_WC_RETRY_EXC_ERR);
  }
  if (const char* fault = mismatch(requester, *responder, request.length)) {
    fabric.violation(fault);
    return reject(*responder, IBV_WC_REM_INV_REQ_ERR);
  }
  switch (request.work.opcode) {
    case IBV_WR_RDMA_READ: return read(fabric, requester, *responder, request);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
    case IBV_WR_ATOMIC_CMP_AND_SWP: return update(fabric, requester, *responder, request);
    default: return write_or_send(fabric, requester, *responder, request);
  }
}

}  // namespace verbs_double
