// The assisted route from one context to one peer. One thread at a time uses it, without the
// engine's lock. When it throws, no buffer that it was given is touched any more.
#pragma once

#include "protocol/messenger.h"

namespace transom {

class Courier : Immovable {
 public:
  Courier(Messenger& messenger, Peer& peer, Link& link);
  ~Courier();

  // By message: these take effect in order, but a get may see later puts until it is drained. A
  // put of at most Link::copy_limit bytes frees its source at once; for everything else, drain.
  void put(Address to, std::span<const std::byte> data, Urgency urgency);
  void get(std::span<std::byte> to, Address from, Urgency urgency);
  void atomic(Address word, const Atomic& atomic, void* old, Urgency urgency);

  // By rendezvous, in no order.
  void transfer(bool put, std::span<std::byte> local, Address remote);

  // Sends what is held back.
  void dispatch();

  // Connection set-up. Returns with `result`, of small_payload bytes, filled.
  void call(std::span<const std::byte> call, std::span<std::byte> result);

  // In two halves, so that one round trip serves many peers. Only the second throws.
  void start_drain(Completion completion);
  void await_drain(Completion completion);

 private:
  auto awaited() const {
    return [this] { return concat(peer_.name(), " to answer; it may be stopped or overloaded"); };
  }

  template <class Room>
  std::unique_lock<Engine> lock_with(Room&& has_room);
  void request(Header header, std::span<const std::byte> payload, std::span<std::byte> result,
               Urgency urgency);
  void take_refusals();
  [[noreturn]] void give_up();

  Messenger& messenger_;
  Engine& engine_;
  Peer& peer_;
  Link& link_;

  Link::Ticket first_request_ = 0;  // since all were last answered
  Link::Ticket last_request_ = 0;
  Link::Ticket first_to_gpu_ = 0;  // the same two, among those for GPU memory
  Link::Ticket last_to_gpu_ = 0;
  Link::Ticket last_result_ = 0;
  uint64_t last_source_ = 0;  // as a position in the link's stream
  Ledger ledger_;
  uint64_t refusals_seen_;

  // A program that follows each put with a quiet is spared the flush: its put asks for the reply.
  unsigned puts_since_drain_ = 0;
  bool drains_each_put_ = false;
};

}  // namespace transom
