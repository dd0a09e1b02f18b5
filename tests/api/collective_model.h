// Runs one collective and compares its result with that of a serial model.
#pragma once

#include <gtest/gtest.h>
#include <shmem.h>

#include <functional>
#include <string>
#include <vector>

#include "api/collective_table.h"
#include "api/spmd.h"

namespace transom::test {

// An emulated machine gets one case of each algorithm, in place of a sweep.
inline bool is_slow() { return scaled(100) < 50; }

// The PEs that take part: a team, or else an active set.
struct Party {
  static Party of(shmem_team_t team, std::string name);
  static Party of(ActiveSet set);

  bool has_me() const { return rank >= 0; }
  bool is_set() const { return set.sync != nullptr; }

  std::string name;
  shmem_team_t team = SHMEM_TEAM_INVALID;
  ActiveSet set;
  int rank = -1;
  int size = 0;
};

// Collective over the parent, both ways.
class SplitTeam : Immovable {
 public:
  SplitTeam(shmem_team_t parent, int start, int stride, int size);
  ~SplitTeam() { shmem_team_destroy(team_); }

  shmem_team_t get() const { return team_; }

 private:
  shmem_team_t team_ = SHMEM_TEAM_INVALID;
};

// Two symmetric arrays of `size` bytes.
struct Buffers {
  std::byte* dest;
  std::byte* source;
  size_t size;
};

// Collective over the world, both ways.
class HeapBuffers : Immovable {
 public:
  explicit HeapBuffers(size_t size);
  ~HeapBuffers() { shmem_free(buffers_.dest); }

  const Buffers& get() const { return buffers_; }

 private:
  Buffers buffers_;
};

struct Case {
  size_t count;
  uint64_t seed = 0;  // picks the values, the root and the counts of a collect
  bool in_place = false;
  ptrdiff_t dest_stride = 2;  // these two only for alltoalls
  ptrdiff_t source_stride = 3;
};

// One function of each kind that `party` can call, all on 64-bit integers.
std::vector<const Collective*> one_of_each_kind(const Party& party);

// The count for which the larger array of a call of `function` has about `elements`.
size_t count_for(const Collective& function, const Party& party, size_t elements);

// Nothing orders this with the PEs' other calls, and it spoils the source as soon as the function
// returns: a collective that touches the arrays of a PE that is not inside it gives a wrong result.
testing::AssertionResult matches_model(const Collective& function, const Party& party,
                                       const Buffers& buffers, const Case& test);

// The same for the nonblocking form. It starts the call, and returns what waits for it and
// compares.
using Verdict = std::function<testing::AssertionResult()>;
Verdict start_against_model(const Collective& function, const Party& party, const Buffers& buffers,
                            const Case& test);

uint64_t mix(uint64_t seed, uint64_t index);

}  // namespace transom::test
