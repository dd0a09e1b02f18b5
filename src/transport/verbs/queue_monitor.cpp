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
  report();
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || call_.is_running()) return;
  bool any_is_due = false;
  for (Entry* entry : entries_) {
    unsigned age = entry->age_.load(std::memory_order_relaxed);
    if (age == 0 || !entry->age_.compare_exchange_strong(age, age + 1, std::memory_order_relaxed))
      continue;
    const bool may_be_retrying = age <= entry->pair_.retries().until_failure() + 4;
    any_is_due |= entry->is_due_ = age % (may_be_retrying ? 2 : 12) == 0;
  }
  lock.unlock();
  if (any_is_due) call_.start([this] { ask_device(); });
}

// The mutex keeps the queue pairs alive. Only their making and their end wait for it.
void QueueMonitor::ask_device() {
  const std::lock_guard lock(mutex_);
  for (Entry* entry : entries_) {
    if (std::exchange(entry->is_due_, false) && entry->pair_.has_failed()) {
      entry->fault_ = entry->pair_.fault_of(IBV_WC_RETRY_EXC_ERR);
      has_faults_ = true;
    }
  }
}

void QueueMonitor::report() {
  if (!has_faults_) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  has_faults_ = false;
  for (Entry* entry : entries_) {
    const std::optional<Fault> fault = std::exchange(entry->fault_, std::nullopt);
    if (!fault) continue;
    entry->receiver_.closed(concat("a queue pair to it on ", entry->pair_.rail().port().name(),
                                   " has failed; check the RDMA link, and see dmesg"),
                            *fault);
  }
}

}  // namespace transom::verbs
