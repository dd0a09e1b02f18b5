#include "transport/verbs/switchboard.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "memory/mapping.h"
#include "topology/system_files.h"
#include "transport/verbs/conduit.h"

namespace transom::verbs {
namespace {

unsigned count_slots(const Rails& rails) {
  const Settings& settings = rails.front().settings();
  int slots = static_cast<int>(std::min(settings.queue_depth, 64U));
  for (const Rail& rail : rails) {
    const int entries = rail.limits().max_cqe - 2 * static_cast<int>(settings.staging_depth);
    slots = std::min({slots, rail.limits().max_srq_wr, entries / 2});
    if (slots < 1) {
      fail("the queues of ", rail.port().name(), " are too short; lower TRANSOM_STAGING_DEPTH");
    }
  }
  return slots;
}

int nonblocking(int descriptor) {
  fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
  return descriptor;
}

ibv_comp_channel* make_channel(const Rail& rail) {
  ibv_comp_channel* channel = ibv_create_comp_channel(rail.context());
  if (channel == nullptr) rail.fail_to("create a completion channel", errno);
  return channel;
}

ibv_srq* make_receive_queue(const Rail& rail, unsigned depth) {
  ibv_srq_init_attr wish{nullptr, {.max_wr = depth, .max_sge = 1, .srq_limit = 0}};
  ibv_srq* queue = ibv_create_srq(rail.domain(), &wish);
  if (queue == nullptr) rail.fail_to("create a receive queue", errno);
  return queue;
}

}  // namespace

Switchboard::Board::Board(const Rail& rail, Poller& poller, unsigned receive_depth,
                          unsigned entries)
    : rail(rail),
      channel(make_channel(rail)),
      completions(rail, entries, channel.get()),
      receives(make_receive_queue(rail, receive_depth)),
      completion_watch(poller, nonblocking(channel->fd), *this),
      // Two ports of one device share the descriptor, and epoll takes each number once.
      events(fcntl(nonblocking(rail.context()->async_fd), F_DUPFD_CLOEXEC, 0)),
      event_watch(poller, events.get(), *this) {}

void Switchboard::Board::ready(bool /*writable*/) {
  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  if (ibv_get_cq_event(channel.get(), &queue, &unused) == 0) {
    ibv_ack_cq_events(queue, 1);
    armed = false;
    return;
  }
  ibv_async_event event{};
  if (ibv_get_async_event(rail.context(), &event) != 0) return;
  const ibv_event_type type = event.event_type;
  ibv_ack_async_event(&event);
  // The rest either pass, as a port that is down for a moment, or fail some request too.
  if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR) {
    fail(rail.port().name(), " on ", host_name(), " reports \"", ibv_event_type_str(type),
         "\"; see dmesg");
  }
}

Switchboard::Switchboard(const Rails& rails, Poller& poller)
    : rails_(rails),
      slots_(count_slots(rails)),
      memory_(map_private(2 * slot_size * slots_)),
      region_(rails, memory_.range(), Access::local, Paging::pinned) {
  for (unsigned rail = 0; rail < rails.size(); ++rail) {
    const unsigned steps = 2 * rails[rail].settings().staging_depth;
    const unsigned leads = rails[rail].port().is_soft_roce() ? steps : 0;
    boards_.emplace_back(rails[rail], poller, slots_, 2 * slots_ + steps + leads);
    for (unsigned index = 0; index < slots_; ++index) post_receive(rail, index);
  }
  for (unsigned index = slots_; index < 2 * slots_; ++index) return_slot(slot(index));
}

void Switchboard::direct(unsigned rail, uint32_t queue_pair, VerbsConduit* conduit) {
  VerbsConduit* before = std::exchange(boards_[rail].conduits[queue_pair], conduit);
  std::erase(starved_, before);
}

std::byte* Switchboard::take_slot() {
  if (free_slots_.empty()) return nullptr;
  std::byte* slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void Switchboard::await_slot(VerbsConduit& conduit) {
  if (std::find(starved_.begin(), starved_.end(), &conduit) == starved_.end()) {
    starved_.push_back(&conduit);
  }
}

bool Switchboard::poll() {
  bool moved = false;
  for (unsigned rail = 0; rail < boards_.size(); ++rail) {
    moved |= boards_[rail].completions.poll([&](const ibv_wc& one) { handle(rail, one); });
  }
  for (size_t turns = moved ? starved_.size() : 0; turns > 0 && !free_slots_.empty(); --turns) {
    VerbsConduit* conduit = starved_.front();
    starved_.pop_front();
    conduit->writable();
  }
  return moved;
}

void Switchboard::arm() {
  for (Board& board : boards_) {
    if (std::exchange(board.armed, true)) continue;
    if (const int error = ibv_req_notify_cq(board.completions.get(), 0)) {
      board.rail.fail_to("ask for completion events", error);
    }
  }
}

// Messages travel on the first rail. The others receive only notices, which need no memory.
void Switchboard::post_receive(unsigned rail, uint64_t slot) {
  ibv_sge buffer{reinterpret_cast<uintptr_t>(this->slot(slot)), slot_size,
                 static_cast<uint32_t>(slot_key())};
  ibv_recv_wr request{slot, nullptr, &buffer, rail == 0 ? 1 : 0};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_srq_recv(receives(rail), &request, &refused)) {
    rails_[rail].fail_to("post a receive", error);
  }
}

void Switchboard::handle(unsigned rail, const ibv_wc& completion) {
  VerbsConduit* conduit = boards_[rail].conduits[completion.qp_num];
  if (completion.wr_id == send_id) {
    if (conduit != nullptr) conduit->complete(rail, completion.status);
    return;
  }
  if (completion.wr_id == lead_id) {  // it completes only by failing
    if (conduit != nullptr) conduit->lose(rail, completion.status);
    return;
  }
  if (conduit != nullptr) {
    if (completion.status != IBV_WC_SUCCESS) {
      conduit->lose(rail, completion.status);
    } else if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
      conduit->notice(ntohl(completion.imm_data));
    } else {
      conduit->deliver({slot(completion.wr_id), completion.byte_len});
    }
  }
  post_receive(rail, completion.wr_id);
}

}  // namespace transom::verbs
