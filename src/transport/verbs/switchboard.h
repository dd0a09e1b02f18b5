// What the conduits of a PE share, so that their memory does not grow with their number: a
// receive queue and a completion queue on each rail, and the slots that messages travel in.
#pragma once

#include <unordered_map>

#include "transport/verbs/queue_pair.h"
#include "transport/verbs/region.h"

namespace transom::verbs {

class VerbsConduit;

class Switchboard : Immovable {
 public:
  static constexpr size_t slot_size = 8 * KiB;

  Switchboard(const Rails& rails, Poller& poller);

  const Rails& rails() const { return rails_; }
  const CompletionQueue& completions(unsigned rail) const { return boards_[rail].completions; }
  ibv_srq* receives(unsigned rail) const { return boards_[rail].receives.get(); }

  // Completions of that queue pair go to `conduit`, or to nobody if it is null.
  void direct(unsigned rail, uint32_t queue_pair, VerbsConduit* conduit);

  // Rises with each conduit that is opened.
  uint64_t next_serial() { return ++conduits_opened_; }

  // One peer that stops receiving must not hold up the others, so it gets a part of the slots.
  unsigned slots_per_peer() const { return std::max(slots_ / 4, 1U); }
  LocalKey slot_key() const { return region_.local_key(0); }
  std::byte* take_slot();
  void return_slot(std::byte* slot) { free_slots_.push_back(slot); }

  // Has `conduit` told, once, when a slot comes back.
  void await_slot(VerbsConduit& conduit);

  bool poll();
  void arm();

 private:
  // Our part of one rail. It is ready when the NIC has an event for us.
  struct Board final : Watcher {
    Board(const Rail& rail, Poller& poller, unsigned receive_depth, unsigned entries);
    void ready(bool writable) override;

    const Rail& rail;
    Owned<ibv_comp_channel, ibv_destroy_comp_channel> channel;
    CompletionQueue completions;
    Owned<ibv_srq, ibv_destroy_srq> receives;
    Watch completion_watch;
    Descriptor events;
    Watch event_watch;
    std::unordered_map<uint32_t, VerbsConduit*> conduits;
    bool armed = false;
  };

  void post_receive(unsigned rail, uint64_t slot);
  void handle(unsigned rail, const ibv_wc& completion);
  std::byte* slot(uint64_t index) const { return memory_.data() + index * slot_size; }

  const Rails& rails_;
  unsigned slots_;  // for receiving, and as many for sending
  Mapping memory_;
  VerbsRegion region_;
  std::deque<Board> boards_;
  std::vector<std::byte*> free_slots_;
  std::deque<VerbsConduit*> starved_;
  uint64_t conduits_opened_ = 0;
};

// Send requests of conduits carry this id. A receive carries its slot's index.
inline constexpr uint64_t send_id = UINT64_MAX;
// That of an unsignalled request which a signalled one follows.
inline constexpr uint64_t lead_id = send_id - 1;

}  // namespace transom::verbs
