#include "transport/verbs/bounce_ring.h"

#include "memory/mapping.h"

namespace transom::verbs {

constexpr size_t smallest_ring = 16 * KiB;

BounceRing::BounceRing(const Rails& rails, size_t size) : size_(size) {
  for (;; size_ /= 2) {
    memory_ = map_private(size_ + cache_line);
    try {
      region_ =
          std::make_unique<VerbsRegion>(rails, memory_.range(), Access::local, Paging::pinned);
      return;
    } catch (const Error&) {
      if (size_ <= smallest_ring) throw;
    }
  }
}

std::byte* BounceRing::borrow(SendQueue& queue, size_t size) {
  size = round_up(size, cache_line);
  const uint64_t start = lent_ % size_ + size <= size_ ? lent_ : round_up(lent_, size_);
  for (; !loans_.empty(); loans_.pop_front()) {
    const Loan& oldest = loans_.front();
    if (oldest.queue != nullptr && !oldest.queue->reached(oldest.ticket)) {
      if (start + size - returned_ <= size_) break;
      oldest.queue->solicit(oldest.ticket);
      return nullptr;
    }
    returned_ = oldest.end;
  }
  lent_ = start + size;
  loans_.push_back({&queue, queue.last() + 1, lent_});
  return memory_.data() + start % size_;
}

void BounceRing::forget(const SendQueue& queue) {
  for (Loan& loan : loans_) {
    if (loan.queue == &queue) loan.queue = nullptr;
  }
}

bool BounceRing::wants_signal() {
  if (lent_ - signalled_ < size_ / 4) return false;
  signalled_ = lent_;
  return true;
}

}  // namespace transom::verbs
