// Registered memory that stands in for buffers that the NIC cannot reach.
#pragma once

#include "transport/verbs/send_queue.h"
#include "transport/verbs/verbs_region.h"

namespace transom::verbs {

class BounceRing : Immovable {
 public:
  // Takes less than `size` where that much cannot be pinned.
  BounceRing(const Rails& rails, size_t size);

  LocalKey key(unsigned rail = 0) const { return region_->local_key(rail); }

  // Small enough that several transfers overlap.
  size_t max_loan() const { return size_ / 8; }

  // A word for results that nobody wants.
  std::byte* sink() const { return memory_.data() + size_; }

  // Room for the next request on `queue`, until that completes. Null if earlier requests must
  // complete first.
  std::byte* borrow(SendQueue& queue, size_t size);

  // For a queue that ends, whose requests are complete.
  void forget(const SendQueue& queue);

  // Whether the latest loan should be signalled, so that room comes back before it runs out.
  bool wants_signal();

 private:
  struct Loan {
    SendQueue* queue;  // null once it has ended
    SendQueue::Ticket ticket;
    uint64_t end;
  };

  size_t size_;
  Mapping memory_;
  std::unique_ptr<VerbsRegion> region_;
  // Positions count every byte ever lent.
  uint64_t lent_ = 0;
  uint64_t returned_ = 0;
  uint64_t signalled_ = 0;
  std::deque<Loan> loans_;
};

}  // namespace transom::verbs
