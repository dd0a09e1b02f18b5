// How a file of scenarios offers them to check.py.
#pragma once

#include <atomic>
#include <vector>

#include "memory-model/checker/checker.h"

namespace transom::model {

// An ordering that a scenario must fail without.
struct Need {
  const char* operation;           // load, store, update or fence
  const char* function;            // a part of the name of the function that has it
  const char* weaker = "relaxed";  // or acq_rel, for one that is sequentially consistent
};

struct Listing {
  const char* name;
  Scenario* (*make)();
  std::vector<Need> needs;
  unsigned preemptions = 3;
};

template <class Made>
Scenario* make() {
  return new Made();
}

// Each program defines it.
std::vector<Listing> scenarios();

}  // namespace transom::model
