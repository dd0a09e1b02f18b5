// One PE's end of a remote queue. Items gather in a buffer for each member. A full buffer travels
// as one message and takes a credit, which comes back when the owner's handler has had the items.
// Nothing here waits, and one thread at a time uses it.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <vector>

#include "protocol/mailbox.h"
#include "runtime/team.h"

namespace transom {

class Queue : Immovable {
 public:
  using Handler = std::function<void(const std::byte* items, size_t count, int from_rank)>;

  // The free part of the buffer for one member; empty if there is no such buffer.
  struct Room {
    std::byte* next = nullptr;
    std::byte* end = nullptr;
  };

  // `number` is the same on all members, and no other queue's.
  Queue(Team& team, Context& context, Mailbox& mailbox, uint64_t number, size_t item_size,
        Handler handler);

  Team& team() const { return team_; }
  uint64_t number() const { return number_; }
  size_t item_size() const { return item_size_; }

  // By rank. Whoever finds room for an item may copy it there, in place of push().
  Room* rooms() { return rooms_.data(); }

  // Returns whether a buffer was full.
  bool push(const void* item, int rank);
  // Whether full buffers for that member wait for a credit.
  bool has_backlog(int rank) const { return outboxes_[rank].full.size() > outboxes_[rank].sent; }

  void take(Delivery delivery);
  // Runs the handler for the items that have arrived so far. Returns whether there were any.
  bool handle();

  // Sends partly filled buffers to the members that have handled all earlier ones.
  void flush();
  // A member that has not handled all that this PE has pushed, if there is one.
  std::optional<int> unsettled_rank() const;
  bool is_settled() const { return filling_.empty() && unhandled_ == 0; }
  // Whether this PE has pushed since the last call, which must have found the queue settled.
  bool take_pushed() { return std::exchange(pushed_, false); }
  void end_drain();

 private:
  struct Outbox {
    ItemBuffer filling;
    std::list<ItemBuffer> full;
    size_t sent = 0;  // of those
    bool listed = false;
  };

  void seal(int rank);
  void send(int rank);

  Team& team_;
  Context& context_;
  Mailbox& mailbox_;
  uint64_t number_;
  size_t item_size_;
  size_t buffer_size_;
  Handler handler_;

  std::vector<Room> rooms_;
  std::vector<Outbox> outboxes_;
  std::vector<int> filling_;  // the ranks that have a buffer being filled
  size_t unhandled_ = 0;      // full buffers
  bool pushed_ = false;

  std::deque<Delivery> arrived_;
  // From members that have left a drain which this PE is still in. A program that works level by
  // level must not get the next level's items in this one's drain.
  std::vector<Delivery> early_;
  uint8_t drains_ = 0;
};

}  // namespace transom
