// A first-come, first-served lock in one symmetric 64-bit word: the queue lock of Mellor-Crummey
// and Scott. Each waiter polls its own copy, so a hand-over is one atomic whatever the queue.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/atomic.h"
#include "memory/segment.h"

namespace transom {

class Context;
class Node;

// It holds no state: all of that is in the word, which is 0 on every PE while the lock is free.
class QueueLock {
 public:
  QueueLock(Node& node, Context& context, Address word);

  // The PE whose copy names the end of the queue.
  int home() const { return home_; }

  // `name` says which lock it is, for a report.
  using Name = std::function<std::string()>;

  void acquire(const Name& name);
  bool try_acquire();

  // Completes the context's work first.
  void release(const Name& name);

 private:
  uint32_t update_tail(AtomicOp op, uint32_t operand, uint32_t compare = 0);
  void update_state(int pe, AtomicOp op, uint32_t operand);
  uint32_t state() const;
  std::string describe_holder() const;

  Node& node_;
  Context& context_;
  Address tail_;
  Address state_;
  int home_;
  uint32_t me_;
};

}  // namespace transom
