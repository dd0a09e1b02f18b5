// Who sends to whom in a round, which passes one whole value along every link. Pure functions that
// know no memory, so a test can run them for any size of job.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace transom {

// A wide tree has few levels, so an oversubscribed host schedules each PE about once.
inline constexpr int host_radix = 8;

// One PE's part in one step of a schedule: whom it sends to, and whom it receives from.
struct Hop {
  static constexpr int nobody = -1;
  int to = nobody;
  int from = nobody;
};

// `hop` with its parties replaced by their PEs.
template <class PeOf>
Hop between_pes(Hop hop, const PeOf& pe_of) {
  return {.to = hop.to == Hop::nobody ? Hop::nobody : pe_of(hop.to),
          .from = hop.from == Hop::nobody ? Hop::nobody : pe_of(hop.from)};
}

// The PEs of one level, and this PE's index among them.
struct Parties {
  std::span<const int> pes;
  int own = 0;

  int count() const { return static_cast<int>(pes.size()); }
  int operator[](int index) const { return pes[static_cast<size_t>(index)]; }
};

// The two levels of a round: a leader for each host, and the PEs of this host, whose first is its
// leader. Either may be empty.
struct Levels {
  Parties leaders;
  Parties locals;
};

// What a PE does with a value that it receives. Every PE of an exchange combines the values in one
// order, and so gets the same bits. It sums those of the earlier PEs apart, before it adds its own.
enum class Merge : uint8_t {
  replace,        // value = it
  append,         // value = value (op) it
  prepend,        // value = it (op) value
  first_earlier,  // earlier = it
  more_earlier,   // earlier = earlier (op) it
  last_earlier,   // value = (earlier (op) it) (op) value
  first_prefix,   // first_earlier and prepend, in a scan
  more_prefix,    // more_earlier and prepend
};

// It sends the value as it is before the merge.
struct RoundStep {
  Hop hop{};
  Merge merge = Merge::append;
  // In an exchange of blocks, the parties that those two are for and from.
  int sent_block = 0;
  int received_block = 0;
};

using RoundSteps = std::vector<RoundStep>;

// All PEs get the combination of all values. On one host that takes a tree whose top is an exchange
// among up to 8 PEs. Otherwise it takes a tree to each leader, recursive doubling, and the tree
// back.
RoundSteps combine_steps(const Levels& levels);

// The same without a value, which saves a step where the hosts are no power of two.
RoundSteps sync_steps(const Levels& levels);

// The PE that holds the value takes its leader's place.
struct Root {
  int pe;
  int host;
  int place;  // among the locals on its own host, and 0 on the others
};

// All PEs get the root's value, by a binomial tree between hosts and a wider one within each.
RoundSteps spread_steps(const Levels& levels, Root root);

// The PE at index `root` gets the combination of all values.
RoundSteps gather_steps(Parties locals, int root);

// Each party sends a block to each of the others, and does not wait until all have left.
RoundSteps pairwise_steps(Parties parties);

// These two give each of `count` parties, which are numbered from 0, the combination of the earlier
// ones' values; and if `inclusive`, that with its own as its value. In the first the distance
// doubles. The second is a chain, which is faster for an array that follows in many pieces.
RoundSteps doubling_scan_steps(int party, int count, bool inclusive);
RoundSteps chain_scan_steps(int party, int count, bool inclusive);

}  // namespace transom
