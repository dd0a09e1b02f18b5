#include "transport/verbs/queue_watch.h"

namespace transom::verbs {

QueueWatch::Entry::Entry(QueueWatch& watch, const QueuePair& pair, const Health& peer)
    : watch_(watch), pair_(pair), peer_(peer) {
  const std::lock_guard lock(watch_.mutex_);
  watch_.entries_.insert(this);
}

QueueWatch::Entry::~Entry() {
  const std::lock_guard lock(watch_.mutex_);
  watch_.entries_.erase(this);
}

void QueueWatch::leave(CircuitFailure failure) {
  const std::lock_guard lock(mutex_);
  left_.push_back(std::move(failure));
}

// A question is a command to the NIC's firmware. So a queue that is busy is left to find out for
// itself, and one that has outlasted the NIC's retries is asked seldom.
std::vector<CircuitFailure> QueueWatch::look() {
  constexpr unsigned retries_last = 12;
  const std::lock_guard lock(mutex_);
  std::vector<CircuitFailure> failures = std::exchange(left_, {});
  for (Entry* entry : entries_) {
    unsigned age = entry->age_.load(std::memory_order_relaxed);
    if (age == 0 || !entry->age_.compare_exchange_strong(age, age + 1, std::memory_order_relaxed))
      continue;
    if (age % (age <= retries_last ? 2 : retries_last) != 0 || !entry->pair_.has_failed()) continue;
    failures.push_back(
        {&entry->peer_, concat("a queue pair to it on ", entry->pair_.rail().port().name(),
                               " has failed; check the RDMA link, and see dmesg")});
  }
  return failures;
}

}  // namespace transom::verbs
