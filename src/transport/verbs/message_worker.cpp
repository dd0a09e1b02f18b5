#include "transport/verbs/message_worker.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <sys/eventfd.h>
#include <algorithm>
#include <cerrno>

#include "base/signals.h"
#include "memory/mapping.h"
#include "topology/system_files.h"
#include "transport/verbs/message_connection.h"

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
  ibv_srq_init_attr attributes{nullptr, {.max_wr = depth, .max_sge = 1, .srq_limit = 0}};
  ibv_srq* queue = ibv_create_srq(rail.domain(), &attributes);
  if (queue == nullptr) rail.fail_to("create a receive queue", errno);
  return queue;
}

// A passive connection posts nothing, so it needs no entries in the completion queue.
class PassiveConnection final : public Connection {
 public:
  PassiveConnection(const MessageWorker& worker, unsigned rails) {
    for (unsigned rail = 0; rail < rails; ++rail) {
      pairs_.emplace_back(worker.rails()[rail], worker.completions(rail), 1);
      set_address_on_rail(address_, rail, pairs_.back().address());
    }
  }

  void connect(const ConnectionAddress& peer, const RemotePlace& /*flush_words*/) override {
    for (unsigned rail = 0; rail < pairs_.size(); ++rail) {
      pairs_[rail].connect(address_on_rail(peer, rail));
    }
  }

  void close(Closing /*closing*/) noexcept override { pairs_.clear(); }

 private:
  std::deque<QueuePair> pairs_;
};

}  // namespace

MessageWorker::RailQueues::RailQueues(const Rail& rail, Poller& poller, unsigned receive_depth,
                                      unsigned entries)
    : rail(rail),
      channel(make_channel(rail)),
      completions(rail, entries, channel.get()),
      receives(make_receive_queue(rail, receive_depth)),
      completion_watch(poller, nonblocking(channel->fd), *this),
      // Duplicated, as two ports of a device share the descriptor and epoll takes a number once.
      events(fcntl(nonblocking(rail.context()->async_fd), F_DUPFD_CLOEXEC, 0)),
      event_watch(poller, events.get(), *this) {}

void MessageWorker::RailQueues::ready(bool /*writable*/) {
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
  // Other events are transient, like a port that is briefly down, or also fail a request.
  if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR) {
    fail(rail.port().name(), " on ", host_name(), " reports \"", ibv_event_type_str(type),
         "\"; see dmesg");
  }
}

MessageWorker::MessageWorker(const Rails& rails, Poller& poller, QueueMonitor& monitor,
                             DriverThread& driver)
    : rails_(rails),
      slots_(count_slots(rails)),
      memory_(map_private(slot_size * (slots_ + send_slots_))),
      region_(rails, memory_.range(), Access::local, Paging::pinned),
      monitor_(monitor),
      monitor_timer_(poller, [&monitor] { monitor.check(); }),
      driver_ends_(driver.ends()),
      driver_watch_(poller, driver_ends_, *this) {
  monitor_timer_.set_interval(std::chrono::seconds(1));
  for (unsigned rail = 0; rail < rails.size(); ++rail) {
    const unsigned steps = 2 * rails[rail].settings().staging_depth;
    const unsigned leads = rails[rail].quirks().single_packet_tail ? steps : 0;
    queues_.emplace_back(rails[rail], poller, slots_, slots_ + send_slots_ + steps + leads);
    for (unsigned index = 0; index < slots_; ++index) post_receive(rail, index);
  }
  for (unsigned index = slots_; index < slots_ + send_slots_; ++index) return_slot(slot(index));
}

// A call of the driver thread has ended. The poll that this is part of goes on with the leases.
void MessageWorker::ready(bool /*writable*/) {
  const CancellationBlocked uncancelled;
  eventfd_t unused = 0;
  eventfd_read(driver_ends_, &unused);
  monitor_.report();
}

void MessageWorker::route_completions(unsigned rail, uint32_t queue_pair,
                                      MessageConnection* connection) {
  MessageConnection* before = std::exchange(queues_[rail].connections[queue_pair], connection);
  std::erase(starved_, before);
}

std::byte* MessageWorker::take_slot(unsigned held) {
  const size_t reserved = held == 0 ? 0 : send_slots_ / 4;
  if (held == slots_per_peer() || free_slots_.size() <= reserved) return nullptr;
  std::byte* slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void MessageWorker::await_slot(MessageConnection& connection) {
  if (std::find(starved_.begin(), starved_.end(), &connection) == starved_.end()) {
    starved_.push_back(&connection);
  }
}

std::unique_ptr<Connection> MessageWorker::open(Receiver& receiver, ConnectionOptions options) {
  if (options.passive) return std::make_unique<PassiveConnection>(*this, options.rails);
  return std::make_unique<MessageConnection>(*this, receiver, options.rails);
}

bool MessageWorker::poll(PollMode mode) {
  if (mode == PollMode::arm) {
    arm();
    return false;
  }
  bool moved = false;
  for (unsigned rail = 0; rail < queues_.size(); ++rail) {
    moved |= queues_[rail].completions.poll([&](const ibv_wc& one) { handle(rail, one); });
  }
  for (size_t turns = moved ? starved_.size() : 0; turns > 0 && !free_slots_.empty(); --turns) {
    MessageConnection* connection = starved_.front();
    starved_.pop_front();
    connection->writable();
  }
  return moved;
}

void MessageWorker::arm() {
  for (RailQueues& queues : queues_) {
    if (std::exchange(queues.armed, true)) continue;
    if (const int error = ibv_req_notify_cq(queues.completions.get(), 0)) {
      queues.rail.fail_to("ask for completion events", error);
    }
  }
}

// Messages travel on the first rail. The others receive only notices, which need no memory.
void MessageWorker::post_receive(unsigned rail, uint64_t slot) {
  ibv_sge buffer{reinterpret_cast<uintptr_t>(this->slot(slot)), slot_size,
                 static_cast<uint32_t>(slot_key())};
  ibv_recv_wr request{slot, nullptr, &buffer, rail == 0 ? 1 : 0};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_srq_recv(receives(rail), &request, &refused)) {
    rails_[rail].fail_to("post a receive", error);
  }
}

void MessageWorker::handle(unsigned rail, const ibv_wc& completion) {
  MessageConnection* connection = queues_[rail].connections[completion.qp_num];
  if (completion.wr_id == send_id) {
    if (connection != nullptr) connection->complete(rail, completion.status);
    return;
  }
  if (completion.wr_id == unsignalled_id) {  // an unsignalled request completes only on failure
    if (connection != nullptr) connection->lose(rail, completion.status);
    return;
  }
  if (connection != nullptr) {
    if (completion.status != IBV_WC_SUCCESS) {
      connection->lose(rail, completion.status);
    } else if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
      connection->notice(ntohl(completion.imm_data));
    } else {
      connection->deliver({slot(completion.wr_id), completion.byte_len});
    }
  }
  post_receive(rail, completion.wr_id);
}

}  // namespace transom::verbs
