// The sending side of one queue pair of a circuit: its room, its sparse signalling, and what is
// left to do when a request completes. Requests are numbered from 1; a number is a ticket.
#pragma once

#include <deque>
#include <optional>

#include "transport/verbs/queue_watch.h"

namespace transom::verbs {

class SendQueue;

// What the send queues of one lane share.
class SendPool : Immovable {
 public:
  SendPool(const Rails& rails, Progress& progress, QueueWatch& watch);

  // Returns whether anything completed.
  bool poll();

  // While set, requests wait in a chain, which one doorbell posts.
  void set_batching(bool batching);

 private:
  friend class SendQueue;

  struct Link {
    WorkRequest request;
    std::array<std::byte, QueuePair::most_inline> inline_data;
  };

  void chain(SendQueue& queue, const WorkRequest& request);
  void post_chain();

  Progress& progress_;
  QueueWatch& watch_;
  // A failed queue pair completes its unsignalled requests too, so every request needs an entry.
  unsigned capacity_;
  unsigned outstanding_ = 0;
  std::vector<CompletionQueue> completions_;  // by rail
  std::vector<SendQueue*> queues_;            // by the upper half of a request's id

  bool batching_ = false;
  unsigned plain_below_;  // with fewer outstanding, a request needs neither a signal nor the chain
  SendQueue* chained_to_ = nullptr;
  size_t chain_length_ = 0;
  std::array<Link, 16> chain_{};
};

class SendQueue : Immovable {
 public:
  using Ticket = uint64_t;

  // What a request leaves to do: a copy out of the bounce ring, or letting go of a registration.
  struct Landing {
    Ticket ticket;
    std::span<std::byte> to;
    const std::byte* from;
    std::shared_ptr<const Region> region;
  };

  // `on_failure` is told once, and then fails every queue of the circuit.
  SendQueue(SendPool& pool, const Rail& rail, unsigned rail_index, const Health& peer,
            std::function<void(const std::string&)> on_failure);
  ~SendQueue();

  QueuePair& pair() { return *pair_; }
  const Health& peer() const { return peer_; }
  Ticket last() const { return posted_; }
  bool reached(Ticket ticket) const { return completed_ >= ticket; }

  // Waits for room. A caller that will wait for the request asks for a `signal`. On a failed
  // queue it does nothing.
  Ticket post(WorkRequest& request, bool signal);

  // Whether post_inline() may be called: the next request needs no wait, signal, chain or count.
  bool needs_no_upkeep() const {
    return posted_ < plain_until_ && pool_.outstanding_ < pool_.plain_below_;
  }

  // post() of an inline WRITE, in a request that is kept filled in.
  void post_inline(const void* from, size_t size, uint64_t address, RemoteKey key) noexcept {
    inline_write_.buffer.addr = reinterpret_cast<uintptr_t>(from);
    inline_write_.buffer.length = static_cast<uint32_t>(size);
    inline_write_.at(address, key);
    take_ticket();
    if (const int error = pair_->post(inline_write_.send)) [[unlikely]] {
      refuse(error);
    }
  }

  void on_completion(Landing landing);

  // Makes sure that a completion will tell of `ticket`.
  void solicit(Ticket ticket);

  // What solicit() posts, in place of an empty write.
  void nudge_with(const WorkRequest& request) { nudge_ = request; }

  // Also returns when the queue has failed.
  void await(Ticket ticket);

  // Destroys the queue pair, after which the NIC touches no buffer of its requests.
  void close() noexcept;

 private:
  friend class SendPool;

  bool has_room() const {
    return posted_ - completed_ < depth_ && pool_.outstanding_ < pool_.capacity_;
  }
  template <class Done>
  void wait(Done&& done);
  void take_ticket() {
    ++posted_;
    ++pool_.outstanding_;
    watched_->posted();
  }
  void ring(ibv_send_wr& first);
  void break_down(const std::string& cause);
  [[gnu::cold]] void refuse(int error) noexcept;
  void complete(const ibv_wc& completion);

  SendPool& pool_;
  const Health& peer_;
  std::function<void(const std::string&)> on_failure_;
  Counters& counters_;
  std::optional<QueuePair> pair_;
  std::optional<QueueWatch::Entry> watched_;  // as long as there is a pair
  uint64_t first_id_;                         // its upper half is the index in the pool
  unsigned depth_;
  unsigned signal_interval_;

  Ticket posted_ = 0;
  Ticket signalled_ = 0;
  Ticket completed_ = 0;
  Ticket plain_until_ = 0;
  WorkRequest nudge_{IBV_WR_RDMA_WRITE, nullptr, 0, {}};  // an empty write needs no key
  WorkRequest inline_write_{IBV_WR_RDMA_WRITE, nullptr, 1, {}};
  std::deque<Landing> landings_;
};

}  // namespace transom::verbs
