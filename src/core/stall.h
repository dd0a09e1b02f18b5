// Finds PEs that wait for each other in collectives of different teams, for TRANSOM_CHECK. A PE
// that has waited long shows whom it waits for, and follows the chain to see if it comes back.
#pragma once

#include <vector>

#include "base/wait.h"
#include "memory/segment.h"

namespace transom {

class Node;

// One wait of the PE's one thread.
class Stall : Immovable {
 public:
  // `sign` is a word of the control segment.
  Stall(Node& node, Address sign, int awaited);
  ~Stall();

  // Call it often. Returns the PEs of a deadlock, this one first, or none.
  std::vector<int> find_deadlock(Clock::duration waited);

 private:
  struct Sign {
    uint32_t awaited;  // a PE plus one, or 0
    uint16_t wait;     // tells this wait from the PE's others
    uint16_t beat;     // changes while the PE runs, and still finds that it must wait
  };

  struct Waiter {
    int pe;
    Sign sign;
  };

  void show();
  std::vector<Waiter> follow();

  Node& node_;
  Address place_;
  Sign sign_;
  Clock::duration next_look_{};
  std::vector<Waiter> circle_;  // as the last look found it
};

}  // namespace transom
