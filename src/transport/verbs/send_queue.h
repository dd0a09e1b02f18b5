// The sending side of one queue pair of an RDMA connection: its room, its sparse signalling, and
// what is left to do when a request completes. Requests are numbered from 1; a number is a ticket.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "transport/verbs/queue_monitor.h"
#include "transport/verbs/queue_pair.h"

namespace transom::verbs {

class SendQueue;

// What the send queues of one worker share.
class SendPool : Immovable {
 public:
  SendPool(const Rails& rails, QueueMonitor& monitor);

  // Returns whether anything completed.
  bool poll();

 private:
  friend class SendQueue;

  QueueMonitor& monitor_;
  // A failed queue pair completes its unsignalled requests too, so every request needs an entry.
  unsigned capacity_;
  unsigned signal_all_from_;  // so that unsignalled requests cannot fill the pool
  unsigned outstanding_ = 0;
  bool has_leftovers_ = false;                // entries of closed queues, which are not counted
  std::vector<CompletionQueue> completions_;  // by rail
  std::vector<SendQueue*> queues_;            // by the upper half of a request's id
};

class SendQueue : Immovable {
 public:
  using Ticket = uint64_t;

  // What a request leaves to do: a copy out of the bounce ring, or letting go of a registration.
  struct CompletionAction {
    Ticket ticket;
    std::span<std::byte> to;
    const std::byte* from;
    std::shared_ptr<const MemoryRegion> region;
  };

  // `owner` hears of a failure on the worker's thread, and `receiver` on any other.
  SendQueue(SendPool& pool, const Rail& rail, unsigned rail_index, unsigned longest,
            Receiver& owner, Receiver& receiver);
  ~SendQueue() { close(); }

  // These join and leave the pool, as a Connection's do.
  void start();
  void stop() noexcept;

  QueuePair& pair() { return *pair_; }
  bool is_closed() const { return !pair_; }
  Ticket last() const { return posted_; }
  bool reached(Ticket ticket) const { return completed_ >= ticket; }

  // A queue that has no room will get a completion. A closed one has none.
  bool has_room() const {
    return posted_ - completed_ < depth_ && pool_.outstanding_ < pool_.capacity_ &&
           !pool_.has_leftovers_;
  }

  // It needs room. A caller that will wait for the request asks for a `signal`.
  Ticket post(WorkRequest& request, bool signal);

  void on_completion(CompletionAction action);

  // Makes sure that a completion will tell of `ticket`. Returns false if that needs room first.
  bool solicit(Ticket ticket);
  // What solicit() posts, in place of an empty write.
  void solicit_with(const WorkRequest& request) { solicitation_ = request; }

  // Has `completion` count `ticket`, which has been solicited.
  void count(Ticket ticket, Completion& completion);

  // Destroys the queue pair, after which the NIC touches no buffer of its requests.
  void close() noexcept;

 private:
  friend class SendPool;

  void complete(const ibv_wc& completion);
  void release_waiters();

  SendPool& pool_;
  Receiver& owner_;
  Counters& counters_;
  std::optional<QueuePair> pair_;
  std::optional<QueueMonitor::Entry> monitored_;  // as long as there is a pair
  bool is_started_ = false;
  uint64_t first_id_ = 0;  // its upper half is the index in the pool
  unsigned depth_;
  unsigned signal_interval_;
  Ticket posted_ = 0;
  Ticket signalled_ = 0;
  Ticket completed_ = 0;
  WorkRequest solicitation_{IBV_WR_RDMA_WRITE, nullptr, 0, {}};  // an empty write needs no key
  std::deque<CompletionAction> actions_;
  std::vector<std::pair<Ticket, Completion*>> waiters_;
};

}  // namespace transom::verbs
