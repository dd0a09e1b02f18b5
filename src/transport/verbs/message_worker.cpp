#include "transport/verbs/message_worker.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <algorithm>
#include <cerrno>

#include "base/signals.h"
#include "memory/mapping.h"
#include "topology/system_files.h"
#include "transport/verbs/message_connection.h"

namespace transom::verbs {
namespace {

// What each of `connections` may have.
unsigned share_of_receive_slots(unsigned connections) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const size_t budget = std::min<rlim_t>(12 * MiB, limit.rlim_cur / 8);
  return budget / MessageWorker::slot_size / std::max(connections, 1U);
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

MessageWorker::RailQueues::RailQueues(const Rail& rail, Poller& poller, unsigned entries)
    : rail(rail),
      channel(make_channel(rail)),
      completions(rail, entries, channel.get()),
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
  if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR) {
    fail(rail.port().name(), " on ", host_name(), " reports \"", ibv_event_type_str(type),
         "\"; see dmesg");
  }
}

MessageWorker::MessageWorker(const Rails& rails, const WorkerOptions& options,
                             QueueMonitor& monitor, DriverThread& driver)
    : rails_(rails),
      send_slots_(std::clamp(rails.front().settings().queue_depth, 4U, 64U)),
      expected_connections_(options.expected_connections),
      most_connections_(std::max(options.most_connections, expected_connections_)),
      receive_slots_(std::clamp(share_of_receive_slots(expected_connections_), fewest_receive_slots,
                                slots_per_peer_ + 1)),
      spare_slots_(fewest_receive_slots * std::min(expected_connections_, 32U)),
      memory_(map_private(slot_size * (send_slots_ + spare_slots_) + 2)),
      region_(rails, memory_.range(), Access::local, Paging::pinned),
      monitor_(monitor),
      monitor_timer_(*options.poller, [&monitor] { monitor.check(); }),
      driver_ends_(driver.ends()),
      driver_watch_(*options.poller, driver_ends_, *this) {
  monitor_timer_.set_interval(std::chrono::seconds(1));
  for (unsigned rail = 0; rail < rails.size(); ++rail) {
    const auto longest = static_cast<unsigned>(rails[rail].limits().max_cqe);
    while (most_connections_ > 0 && entries_needed(rail, most_connections_) > longest) {
      --most_connections_;
    }
    queues_.emplace_back(rails[rail], *options.poller, entries_needed(rail, most_connections_));
  }
  for (unsigned index = 0; index < send_slots_; ++index) return_slot(slot(index));
  // Pages count against the limit each time that they are pinned.
  const std::span part = memory_.range().first(std::min(32 * KiB, memory_.size()));
  while (reserve_.size() < std::min(expected_connections_, 8U)) {
    reserve_.push_back(rails.front().register_memory(part, 0));
  }
}

bool MessageWorker::give_up_reserve() {
  const std::lock_guard lock(reserve_mutex_);
  if (reserve_.empty()) return false;
  reserve_.pop_back();
  return true;
}

// A queue pair that fails completes every request that it holds, so each needs an entry.
unsigned MessageWorker::entries_needed(unsigned rail, unsigned connections) const {
  const unsigned steps = most_notices() * (rails_[rail].quirks().single_packet_tail ? 2 : 1);
  if (rail != 0) return steps + connections * (most_notices() + 1);
  const unsigned expected = std::min(connections, expected_connections_);
  return steps + send_slots_ + connections * own_jobs + expected * receive_slots_ +
         (connections - expected) * fewest_receive_slots;
}

std::span<std::byte> MessageWorker::take_spare_receive_slots() {
  const unsigned taken = spare_slots_taken_.fetch_add(fewest_receive_slots);
  if (taken >= spare_slots_) return {};
  return {slot(send_slots_ + taken), fewest_receive_slots * slot_size};
}

unsigned MessageWorker::admit() {
  const unsigned earlier = connections_admitted_++;
  if (earlier >= most_connections_) {
    dismiss();
    fail("this PE has its share of the connections of ", rails_.front().port().name(),
         ", which is ", most_connections_, "; run fewer PEs on each host");
  }
  return earlier < expected_connections_ ? receive_slots_ : fewest_receive_slots;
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
  const unsigned slots = admit();
  for (;;) {
    try {
      return std::make_unique<MessageConnection>(*this, receiver, options.rails, slots);
    } catch (const Error&) {
      if (give_up_reserve()) continue;
      dismiss();
      throw;
    }
  }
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

void MessageWorker::handle(unsigned rail, const ibv_wc& completion) {
  MessageConnection* connection = queues_[rail].connections[completion.qp_num];
  if (connection == nullptr) return;
  if (completion.wr_id == send_id) return connection->complete(rail, completion.status);
  // An unsignalled request completes only on failure.
  if (completion.status != IBV_WC_SUCCESS) return connection->lose(rail, completion.status);
  connection->receive(rail, completion);
}

}  // namespace transom::verbs
