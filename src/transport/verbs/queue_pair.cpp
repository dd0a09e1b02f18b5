#include "transport/verbs/queue_pair.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <thread>

#include "base/clock.h"
#include "base/random.h"
#include "base/setting_values.h"

namespace transom::verbs {
namespace {

constexpr uint32_t packet_number_mask = 0xffffff;
// Credits see to it that a message finds a receive. Should it not, waiting is better than failing.
constexpr uint8_t retry_for_ever = 7;
constexpr uint8_t wait_for_receiver = 10;  // 0.32 ms

}  // namespace

Retries::Retries(double least_interval, uint8_t count) : count(count) {
  constexpr uint8_t longest = 31;
  while (timeout < longest && interval() < least_interval) ++timeout;
}

// The last retry must come after the longest outage that the job is to outlive. There are at most
// seven, so that sets the time between them.
Retries Retries::of(const Settings& settings, uint8_t most) {
  if (settings.verbs_retry_time > 0) return {settings.verbs_retry_time, most};
  const double outage = settings.peer_timeout;
  Retries retries(outage / most, most);
  retries.count =
      static_cast<uint8_t>(std::min<double>(most, std::ceil(outage / retries.interval())));
  return retries;
}

CompletionQueue::CompletionQueue(const Rail& rail, unsigned entries, ibv_comp_channel* channel)
    : rail_(rail),
      queue_(ibv_create_cq(rail.context(), static_cast<int>(entries), nullptr, channel, 0)) {
  if (!queue_) rail.fail_to("create a completion queue", errno);
}

QueuePair::QueuePair(const Rail& rail, const CompletionQueue& completions, unsigned depth,
                     unsigned receives)
    : rail_(rail),
      depth_(std::min<unsigned>(depth, rail.limits().max_qp_wr)),
      receives_(receives),
      max_message_(rail.port().attributes.max_msg_sz),
      // Random, so that late packets for an earlier queue pair with this number are rejected.
      first_packet_(random_word() & packet_number_mask) {
  if (retries_.timeout > quirks_.max_timeout) {
    retries_.timeout = quirks_.max_timeout;
    retries_.count = quirks_.max_retries;
  }
  create(completions);
  // Hardware pins its queues, so retry with a shorter queue if the memlock limit is reached.
  while (!pair_ && errno == ENOMEM && depth_ > 1) {
    depth_ /= 2;
    create(completions);
  }
  if (!pair_) {
    const int error = errno;
    rail.fail_to(concat("create a reliable connection",
                        error == ENOMEM ? concat(" (the host's processes share at most ",
                                                 rail.limits().max_qp, " queue pairs)")
                                        : ""),
                 error);
  }
  rail.counters().add(Counter::queue_pairs);

  ibv_qp_attr initial{};
  initial.qp_state = IBV_QPS_INIT;
  initial.port_num = rail.port().number;
  initial.pkey_index = rail.port().pkey_index;
  initial.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                            (rail.port().has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  modify(initial, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

void QueuePair::create(const CompletionQueue& completions) {
  // No attribute gives the inline limit, so try sizes that fill whole mlx5 send queue blocks.
  for (const uint32_t max_inline : {most_inline, 92U, 28U, 0U}) {
    ibv_qp_init_attr attributes{};
    attributes.send_cq = attributes.recv_cq = completions.get();
    attributes.cap = {.max_send_wr = depth_,
                      .max_recv_wr = receives_,
                      .max_send_sge = 1,
                      .max_recv_sge = std::min(receives_, 1U),
                      .max_inline_data = max_inline};
    attributes.qp_type = IBV_QPT_RC;
    pair_.reset(ibv_create_qp(rail_.domain(), &attributes));
    // Some drivers accept any wish, and grant less.
    max_inline_ = std::min(max_inline, attributes.cap.max_inline_data);
    if (pair_) break;
  }
}

QueuePairAddress QueuePair::address() const {
  const Port& port = rail_.port();
  const int reads =
      std::min({rail_.limits().max_qp_rd_atom, rail_.limits().max_qp_init_rd_atom, 128});
  return {.gid = load_unaligned<std::array<uint8_t, 16>>(&port.gid.gid),
          .queue_pair = number(),
          .first_packet = first_packet_,
          .max_message = port.attributes.max_msg_sz,
          .receives = receives_,
          .lid = port.attributes.lid,
          .mtu = static_cast<uint8_t>(port.attributes.active_mtu),
          .max_reads = static_cast<uint8_t>(reads),
          .partition = port.partition,
          .has_atomics = static_cast<uint8_t>(port.has_atomics()),
          .orders_writes = static_cast<uint8_t>(!quirks_.may_relax_writes ||
                                                rail_.settings().verbs_ordered_writes)};
}

void QueuePair::give_up_soon() {
  retries_ = {std::min(1.0, rail_.settings().peer_timeout / 20.0), quirks_.max_retries};
}

void QueuePair::connect(const QueuePairAddress& peer) {
  if (peer.max_message == 0) fail("the peer's NIC claims that it can carry no message");
  const QueuePairAddress ours = address();
  if (peer.partition != ours.partition) {
    fail(rail_.port().name(), " uses the partition ", print_partition(ours.partition),
         " and the peer's NIC ", print_partition(peer.partition),
         "; name one that both are in with TRANSOM_VERBS_PKEY");
  }
  peer_has_atomics_ = peer.has_atomics != 0;
  peer_orders_writes_ = peer.orders_writes != 0;
  const auto mtu = static_cast<ibv_mtu>(std::min(ours.mtu, peer.mtu));
  max_tail_ = max_message_ = std::min(ours.max_message, peer.max_message);
  // Loopback traffic loses no packets, so it needs no workaround.
  if (quirks_.single_packet_tail && peer.gid != ours.gid) {
    max_tail_ = std::min<size_t>(max_tail_, mtu_in_bytes(mtu));
  }

  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.ah_attr = path_to(peer);
  attributes.path_mtu = mtu;
  attributes.dest_qp_num = peer.queue_pair;
  attributes.rq_psn = peer.first_packet;
  attributes.max_dest_rd_atomic = std::min(ours.max_reads, peer.max_reads);
  attributes.min_rnr_timer = wait_for_receiver;
  modify(attributes, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = first_packet_;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic;
  attributes.timeout = retries_.timeout;
  attributes.retry_cnt = retries_.count;
  attributes.rnr_retry = retry_for_ever;
  modify(attributes, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                         IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

int QueuePair::post_receive(uint64_t id, std::span<std::byte> buffer, LocalKey key) noexcept {
  ibv_sge part{reinterpret_cast<uintptr_t>(buffer.data()), static_cast<uint32_t>(buffer.size()),
               static_cast<uint32_t>(key)};
  ibv_recv_wr request{id, nullptr, &part, buffer.empty() ? 0 : 1};
  ibv_recv_wr* refused = nullptr;
  return ibv_post_recv(pair_.get(), &request, &refused);
}

size_t QueuePair::next_write(size_t left) const {
  if (left <= max_tail_) return left;
  const size_t packets = std::min((left - 1) / max_tail_, quirks_.max_packets_per_write);
  return std::min(packets * max_tail_, max_message_);
}

bool QueuePair::enter(ibv_qp_state state) noexcept {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  return ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE) == 0;
}

bool QueuePair::has_failed() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  return ibv_query_qp(pair_.get(), &attributes, IBV_QP_STATE, &unused) == 0 &&
         attributes.qp_state == IBV_QPS_ERR;
}

std::string QueuePair::explain(ibv_wc_status status) const {
  return concat(rail_.port().name(), " reports \"", ibv_wc_status_str(status), "\"",
                status == IBV_WC_RETRY_EXC_ERR
                    ? ": the peer is dead, or the RDMA network does not reach it; check the link, "
                      "or set TRANSOM_TRANSPORTS=shm,tcp"
                    : "");
}

Fault QueuePair::fault_of(ibv_wc_status status) const {
  constexpr std::array local{IBV_WC_LOC_LEN_ERR, IBV_WC_LOC_QP_OP_ERR, IBV_WC_LOC_PROT_ERR,
                             IBV_WC_MW_BIND_ERR, IBV_WC_FATAL_ERR};
  ibv_port_attr port{};
  const bool port_is_down = ibv_query_port(rail_.context(), rail_.port().number, &port) != 0 ||
                            port.state != IBV_PORT_ACTIVE;
  return port_is_down || std::ranges::count(local, status) != 0 ? Fault::local : Fault::either;
}

std::string QueuePair::explain_refusal(int error) const {
  return concat("cannot post to ", rail_.port().name(), ": ", Errno{error});
}

// On RoCE the driver looks up the peer's MAC address, which can time out on a busy network.
void QueuePair::modify(ibv_qp_attr attributes, int mask) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(retries_.until_failure());
  int error = 0;
  while ((error = ibv_modify_qp(pair_.get(), &attributes, mask)) == ETIMEDOUT &&
         Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (error == ETIMEDOUT) {
    throw NoRoute(concat("cannot set up a reliable connection on ", rail_.port().name(), ": ",
                         Errno{error},
                         "; check the RDMA link at both ends, or set TRANSOM_TRANSPORTS=shm,tcp"));
  }
  if (error != 0) rail_.fail_to("set up a reliable connection", error);
}

ibv_ah_attr QueuePair::path_to(const QueuePairAddress& peer) const {
  const Port& port = rail_.port();
  ibv_ah_attr path{};
  path.port_num = port.number;
  path.dlid = peer.lid;
  path.sl = static_cast<uint8_t>(rail_.settings().verbs_service_level);
  if (port.network() == Network::roce || (port.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0) {
    path.is_global = 1;
    path.grh.dgid = load_unaligned<ibv_gid>(&peer.gid);
    path.grh.sgid_index = port.gid.gid_index;
    path.grh.hop_limit = 64;
    path.grh.traffic_class = port.traffic_class;
  }
  return path;
}

WorkRequest bind_request(ibv_mw& window, ibv_mr& parent, std::span<std::byte> range, Right right) {
  WorkRequest request(IBV_WR_BIND_MW, nullptr, 0, {});
  request.send.bind_mw.mw = &window;
  request.send.bind_mw.rkey = ibv_inc_rkey(window.rkey);
  request.send.bind_mw.bind_info = {
      &parent, reinterpret_cast<uintptr_t>(range.data()), range.size(),
      right == Right::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE};
  return request;
}

WorkRequest invalidate_request(const ibv_mw& window) {
  WorkRequest request(IBV_WR_LOCAL_INV, nullptr, 0, {});
  request.send.invalidate_rkey = window.rkey;
  return request;
}

}  // namespace transom::verbs
