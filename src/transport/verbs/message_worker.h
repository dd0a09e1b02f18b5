// The worker that carries a PE's messages and rendezvous. Its connections share the slots for
// sending, and one completion queue per rail. Each has slots of its own for receiving.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "progress/timer.h"
#include "transport/verbs/queue_monitor.h"
#include "transport/verbs/queue_pair.h"
#include "transport/verbs/verbs_region.h"

namespace transom::verbs {

class MessageConnection;

class MessageWorker final : public Worker, Watcher {
 public:
  static constexpr size_t slot_size = 8 * KiB;
  // One for data, and one for a message that only returns credits.
  static constexpr unsigned fewest_receive_slots = 2;
  // What a connection may post beside its user's work: a return of credits, and a probe.
  static constexpr unsigned own_jobs = 2;

  MessageWorker(const Rails& rails, const WorkerOptions& options, QueueMonitor& monitor,
                DriverThread& driver);

  std::unique_ptr<Connection> open(Receiver& receiver, ConnectionOptions options) override;
  bool poll(PollMode mode) override;

  const Rails& rails() const { return rails_; }
  const CompletionQueue& completions(unsigned rail) const { return queues_[rail].completions; }

  // Pinned under slot_key(), for a connection that can pin none. Empty if they are used up.
  std::span<std::byte> take_spare_receive_slots();
  // How many notices may be on their way here.
  unsigned most_notices() const { return 2 * rails_.front().settings().staging_depth; }

  // Sends the completions of `queue_pair` to `connection`, or discards them if that is null.
  void route_completions(unsigned rail, uint32_t queue_pair, MessageConnection* connection);

  // A connection has ended, so another may take its place.
  void dismiss() { --connections_admitted_; }

  // Rises with each connection that is started.
  uint64_t next_serial() { return ++connections_started_; }

  // Each peer may hold only some slots, so that one stalled receiver cannot block the others.
  unsigned slots_per_peer() const { return slots_per_peer_; }
  LocalKey slot_key(unsigned rail = 0) const { return region_.local_key(rail); }
  // Under that key. It never changes, and probes read into the byte after it.
  const std::byte* any_byte() const { return slot(send_slots_ + spare_slots_); }
  // Null if there is none for a connection that has `held` already. The last are kept for
  // connections that have none, so that several stopped peers do not hold up the others either.
  std::byte* take_slot(unsigned held);
  void return_slot(std::byte* slot) { free_slots_.push_back(slot); }

  // Calls connection.writable() once, when a slot becomes free.
  void await_slot(MessageConnection& connection);

 private:
  // The shared queues of one rail. ready() is called when the NIC has an event.
  struct RailQueues final : Watcher {
    RailQueues(const Rail& rail, Poller& poller, unsigned entries);
    void ready(bool writable) override;

    const Rail& rail;
    Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel;
    CompletionQueue completions;
    Watch completion_watch;
    Descriptor events;
    Watch event_watch;
    std::unordered_map<uint32_t, MessageConnection*> connections;
    bool armed = false;
  };

  void ready(bool writable) override;
  void arm();
  // Returns the most slots that a new connection may have for receiving.
  unsigned admit();
  bool give_up_reserve();
  unsigned entries_needed(unsigned rail, unsigned connections) const;
  void handle(unsigned rail, const ibv_wc& completion);
  std::byte* slot(uint64_t index) const { return memory_.data() + index * slot_size; }

  const Rails& rails_;
  unsigned send_slots_;
  unsigned slots_per_peer_ = send_slots_ / 4;
  unsigned expected_connections_;
  unsigned most_connections_;
  unsigned receive_slots_;  // of an expected connection
  std::atomic<unsigned> connections_admitted_ = 0;
  unsigned spare_slots_;
  std::atomic<unsigned> spare_slots_taken_ = 0;
  Mapping memory_;
  VerbsRegion region_;
  // Pinned only to be unpinned for a connection, which nothing else can stand in for. Contexts and
  // buffers may have taken the rest of the memlock limit by then.
  std::mutex reserve_mutex_;
  std::vector<Owned<ibv_mr, ibv_dereg_mr>> reserve_;
  std::deque<RailQueues> queues_;
  std::vector<std::byte*> free_slots_;
  std::deque<MessageConnection*> starved_;
  uint64_t connections_started_ = 0;
  QueueMonitor& monitor_;
  Timer monitor_timer_;
  int driver_ends_;
  Watch driver_watch_;
};

// Send requests of connections carry this id. A receive carries its slot's index.
inline constexpr uint64_t send_id = UINT64_MAX;
// The id of an unsignalled request that a signalled one follows.
inline constexpr uint64_t unsignalled_id = send_id - 1;

}  // namespace transom::verbs
