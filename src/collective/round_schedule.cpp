#include "collective/round_schedule.h"

#include <algorithm>
#include <bit>

namespace transom {
namespace {

// One party's place in a k-nomial tree, as indices.
struct Tree {
  // With a `span` below the count, each multiple of it is the root of a tree of its own.
  Tree(Parties parties, int root, int radix, int span) {
    const int count = parties.count();
    if (count < 2) return;
    const int own = (parties.own - root + count) % count;
    for (int stride = 1; stride < span; stride *= radix) {
      if (const int digit = own / stride % radix; digit != 0) {
        parent = (own - digit * stride + root) % count;
        return;
      }
      for (int child = own + stride; child < std::min(count, own + radix * stride);
           child += stride) {
        children.push_back((child + root) % count);
      }
    }
  }

  void rise(Parties parties, RoundSteps& steps) const {
    for (const int child : children) steps.push_back({{.from = parties[child]}});
    if (parent != Hop::nobody) steps.push_back({{.to = parties[parent]}});
  }

  // The last child has the most children of its own, so it is served first.
  void descend(Parties parties, RoundSteps& steps) const {
    if (parent != Hop::nobody) steps.push_back({{.from = parties[parent]}, Merge::replace});
    for (size_t turn = children.size(); turn-- > 0;)
      steps.push_back({{.to = parties[children[turn]]}});
  }

  int parent = Hop::nobody;
  std::vector<int> children;
};

Merge merge_of(int other, int own) {
  if (other > own) return Merge::append;
  if (other == own - 1) return other == 0 ? Merge::prepend : Merge::last_earlier;
  return other == 0 ? Merge::first_earlier : Merge::more_earlier;
}

// Each of the parties at the multiples of `stride` sends to all the others.
void exchange_among(Parties parties, int stride, RoundSteps& steps) {
  const int count = (parties.count() - 1) / stride + 1;
  const int own = parties.own / stride;
  for (int distance = 1; distance < count; ++distance) {
    steps.push_back({{.to = parties[(own + distance) % count * stride]}});
  }
  for (int other = 0; other < count; ++other) {
    if (other == own) continue;
    if (steps.back().hop.from != Hop::nobody) steps.emplace_back();
    steps.back().hop.from = parties[other * stride];
    steps.back().merge = merge_of(other, own);
  }
}

// Parties past the largest power of two leave the doubling to a twin.
void double_among(Parties parties, RoundSteps& steps) {
  const int own = parties.own;
  const auto cube = static_cast<int>(std::bit_floor(parties.pes.size()));
  const int twin = (own ^ cube) < parties.count() ? parties[own ^ cube] : Hop::nobody;
  if (own >= cube) {
    steps.insert(steps.end(), {{{.to = twin}}, {{.from = twin}, Merge::replace}});
    return;
  }
  if (twin != Hop::nobody) steps.push_back({{.from = twin}});
  for (int bit = 1; bit < cube; bit *= 2) {
    const int partner = parties[own ^ bit];
    steps.push_back({{partner, partner}, (own & bit) == 0 ? Merge::append : Merge::prepend});
  }
  if (twin != Hop::nobody) steps.push_back({{.to = twin}});
}

// Some parties are heard of twice, which only a barrier can allow.
void disseminate_among(Parties parties, RoundSteps& steps) {
  const int count = parties.count();
  for (int distance = 1; distance < count; distance *= 2) {
    steps.push_back({{parties[(parties.own + distance) % count],
                      parties[(parties.own - distance + count) % count]}});
  }
}

RoundSteps steps_of_all(const Levels& levels, void (*between_hosts)(Parties, RoundSteps&)) {
  const Parties& locals = levels.locals;
  const bool one_host = levels.leaders.count() < 2;
  int span = one_host ? 1 : locals.count();
  while (span * host_radix < locals.count()) span *= host_radix;
  const Tree tree(locals, 0, host_radix, span);
  RoundSteps steps;
  tree.rise(locals, steps);
  if (tree.parent == Hop::nobody && !one_host) between_hosts(levels.leaders, steps);
  if (tree.parent == Hop::nobody && one_host) exchange_among(locals, span, steps);
  tree.descend(locals, steps);
  return steps;
}

}  // namespace

RoundSteps combine_steps(const Levels& levels) { return steps_of_all(levels, double_among); }

// Doubling needs half as many connections.
RoundSteps sync_steps(const Levels& levels) {
  const bool is_cube = std::has_single_bit(levels.leaders.pes.size());
  return steps_of_all(levels, is_cube ? double_among : disseminate_among);
}

RoundSteps spread_steps(const Levels& levels, Root root) {
  const Tree within(levels.locals, root.place, host_radix, levels.locals.count());
  RoundSteps steps;
  if (within.parent == Hop::nobody) {
    const Tree between(levels.leaders, root.host, 2, levels.leaders.count());
    between.descend(levels.leaders, steps);
    if (between.parent == root.host) steps.front().hop.from = root.pe;
  }
  within.descend(levels.locals, steps);
  return steps;
}

RoundSteps gather_steps(Parties locals, int root) {
  RoundSteps steps;
  Tree(locals, root, host_radix, locals.count()).rise(locals, steps);
  return steps;
}

RoundSteps pairwise_steps(Parties parties) {
  const int others = parties.count() - 1;
  // The last send and the first receive share a step.
  RoundSteps steps(static_cast<size_t>(std::max(2 * others - 1, 0)), {.merge = Merge::replace});
  for (int turn = 0; turn < others; ++turn) {
    RoundStep& sending = steps[turn];
    sending.sent_block = (parties.own + 1 + turn) % parties.count();
    sending.hop.to = parties[sending.sent_block];
    RoundStep& receiving = steps[others - 1 + turn];
    receiving.received_block = (parties.own + others - turn) % parties.count();
    receiving.hop.from = parties[receiving.received_block];
  }
  return steps;
}

RoundSteps doubling_scan_steps(int party, int count, bool inclusive) {
  RoundSteps steps;
  for (int distance = 1; distance < count; distance *= 2) {
    const bool adds_own = inclusive || party + 2 * distance < count;
    const Merge first = adds_own ? Merge::first_prefix : Merge::first_earlier;
    const Merge more = adds_own ? Merge::more_prefix : Merge::more_earlier;
    steps.push_back({{party + distance < count ? party + distance : Hop::nobody,
                      party >= distance ? party - distance : Hop::nobody},
                     distance == 1 ? first : more});
  }
  return steps;
}

RoundSteps chain_scan_steps(int party, int count, bool inclusive) {
  const bool is_last = party == count - 1;
  RoundSteps steps;
  if (party > 0) {
    steps.push_back(
        {{.from = party - 1}, inclusive || !is_last ? Merge::first_prefix : Merge::first_earlier});
  }
  if (!is_last) steps.push_back({{.to = party + 1}});
  return steps;
}

}  // namespace transom
