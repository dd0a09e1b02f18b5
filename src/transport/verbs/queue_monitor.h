// Finds the queue pairs of RDMA connections that have failed while their context is not looking. A
// put returns once it is posted, and only the context's own thread may poll for what became of it.
#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "transport/verbs/queue_pair.h"

namespace transom::verbs {

// Any thread may use it.
class QueueMonitor : Immovable {
 public:
  // It ends before its queue pair.
  class Entry : Immovable {
   public:
    Entry(QueueMonitor& monitor, const QueuePair& pair, Receiver& receiver);
    ~Entry();

    // Relaxed: the age only chooses when to ask the device.
    void posted() { age_.store(1, std::memory_order_relaxed); }
    void drained() { age_.store(0, std::memory_order_relaxed); }

   private:
    friend class QueueMonitor;

    QueueMonitor& monitor_;
    const QueuePair& pair_;
    Receiver& receiver_;
    std::atomic<unsigned> age_ = 0;  // in checks, since the last request; 0 with none outstanding
    bool is_due_ = false;
    std::optional<Fault> fault_;
  };

  explicit QueueMonitor(DriverThread& driver) : call_(driver) {}

  // These two are for one thread at a time. Call the first about once a second. It has the driver
  // thread ask the device. The second then tells the receivers of the failures.
  void check();
  void report();

 private:
  void ask_device();

  std::mutex mutex_;
  std::set<Entry*> entries_;
  std::atomic<bool> has_faults_ = false;
  DriverCall call_;
};

}  // namespace transom::verbs
