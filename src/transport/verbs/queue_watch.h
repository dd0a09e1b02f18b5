// Finds the queue pairs of circuits that have failed while their context is not looking. A put
// returns once it is posted, and only the context's own thread may poll for what became of it.
#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "transport/verbs/queue_pair.h"

namespace transom::verbs {

// Any thread may use it.
class QueueWatch : Immovable {
 public:
  // It ends before its queue pair.
  class Entry : Immovable {
   public:
    Entry(QueueWatch& watch, const QueuePair& pair, const Health& peer);
    ~Entry();

    // Relaxed: the age only chooses when to ask the device.
    void posted() { age_.store(1, std::memory_order_relaxed); }
    void drained() { age_.store(0, std::memory_order_relaxed); }

   private:
    friend class QueueWatch;

    QueueWatch& watch_;
    const QueuePair& pair_;
    const Health& peer_;
    std::atomic<unsigned> age_ = 0;  // in looks, since the last request; 0 with none outstanding
  };

  // For a failure that its context has met in passing, and may never ask about.
  void leave(CircuitFailure failure);

  std::vector<CircuitFailure> look();

 private:
  std::mutex mutex_;
  std::set<Entry*> entries_;
  std::vector<CircuitFailure> left_;
};

}  // namespace transom::verbs
