// A first-come, first-served lock in one symmetric 64-bit word: the queue lock of Mellor-Crummey
// and Scott. Each waiter polls its own copy, so a hand-over takes one remote atomic.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "base/atomic.h"
#include "memory/segment.h"

namespace transom {

class Context;
class LocalPe;
class Progress;

// All lock state is in the symmetric word, which is 0 on every PE while the lock is free.
class QueueLock {
 public:
  QueueLock(LocalPe& local, Context& context, Address word);

  // The PE whose copy of the word holds the tail of the queue.
  int home() const { return home_; }

  // `name` says which lock it is, for a report.
  using Name = std::function<std::string()>;

  void acquire(const Name& name);
  bool try_acquire();

  // Completes the context's work first.
  void release(const Name& name);

 private:
  int await_successor(const Name& name);
  uint32_t update_tail(AtomicOp op, uint32_t operand, uint32_t compare = 0);
  void update_state(int pe, AtomicOp op, uint32_t operand);
  uint32_t state() const;
  std::string describe_holder() const;

  LocalPe& local_;
  Context& context_;
  Address tail_;
  Address state_;
  int home_;
  uint32_t me_;
};

// A PE has only one entry in a lock's queue, so its threads take turns, first come, first served.
class LockTurns {
 public:
  void await_turn(Progress& progress, const void* word, const QueueLock::Name& name);
  bool try_turn(const void* word);

  // Any thread may end the turn, as any may clear the lock.
  void end_turn(const void* word);

 private:
  struct Queue {
    uint64_t tickets = 0;
    std::atomic<uint64_t> served = 0;
    uint64_t holder = 0;  // a thread's serial number
  };

  std::mutex mutex_;
  std::map<const void*, Queue> queues_;  // by lock; only locks that a thread holds or awaits
};

}  // namespace transom
