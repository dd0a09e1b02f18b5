#include "transport/verbs/queue_monitor.h"

namespace transom::verbs {

QueueMonitor::Entry::Entry(QueueMonitor& monitor, const QueuePair& pair, Receiver& receiver)
    : monitor_(monitor), pair_(pair), receiver_(receiver) {
  const std::lock_guard lock(monitor_.mutex_);
  monitor_.entries_.insert(this);
}

QueueMonitor::Entry::~Entry() {
  const std::lock_guard lock(monitor_.mutex_);
  monitor_.entries_.erase(this);
}

// Asking for a state is a command to the NIC's firmware. So a queue that is busy is left to find
// out for itself, and one that has outlasted the NIC's retries is asked seldom.
void QueueMonitor::check() {
  const std::lock_guard lock(mutex_);
  for (Entry* entry : entries_) {
    unsigned age = entry->age_.load(std::memory_order_relaxed);
    if (age == 0 || !entry->age_.compare_exchange_strong(age, age + 1, std::memory_order_relaxed))
      continue;
    const bool may_be_retrying = age <= entry->pair_.retries().until_failure() + 4;
    if (age % (may_be_retrying ? 2 : 12) != 0 || !entry->pair_.has_failed()) continue;
    entry->receiver_.closed(concat("a queue pair to it on ", entry->pair_.rail().port().name(),
                                   " has failed; check the RDMA link, and see dmesg"),
                            entry->pair_.fault_of(IBV_WC_RETRY_EXC_ERR));
  }
}

}  // namespace transom::verbs
