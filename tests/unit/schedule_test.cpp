// Runs the collectives' schedules on a simulated network, in which a message takes one step, and
// holds their steps, messages and bytes to those of the best known algorithms.
#include "collective/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "base/bytes.h"

namespace transom {
namespace {

struct Costs {
  int steps = 0;  // messages in a row
  size_t messages = 0;
  size_t between_hosts = 0;  // of those messages
};

// Runs each party's hops in order. send(party, hop) makes a message, and arrive(party, hop,
// message) takes one, after the send of the same hop.
template <class Step, class Send, class Arrive>
Costs simulate(const std::vector<std::vector<Step>>& plans, Send&& send, Arrive&& arrive,
               const std::vector<int>& host_of = {}) {
  struct Letter {
    int from;
    int time;
    decltype(send(0, plans[0][0])) content;
  };
  struct Party {
    size_t next = 0;
    bool has_sent = false;
    int time = 0;
    std::vector<Letter> mail;
  };
  std::vector<Party> parties(plans.size());
  std::vector<int> runnable(plans.size());
  std::iota(runnable.begin(), runnable.end(), 0);
  Costs costs;
  while (!runnable.empty()) {
    const int own = runnable.back();
    runnable.pop_back();
    for (Party& party = parties[own]; party.next < plans[own].size(); ++party.next) {
      const Step& step = plans[own][party.next];
      const Hop hop = step.hop;
      if (!std::exchange(party.has_sent, true) && hop.to != Hop::nobody) {
        parties.at(hop.to).mail.push_back({own, party.time + 1, send(own, step)});
        runnable.push_back(hop.to);
        ++costs.messages;
        if (host_of.empty() || host_of[own] != host_of[hop.to]) ++costs.between_hosts;
      }
      if (hop.from != Hop::nobody) {
        const auto letter = std::ranges::find(party.mail, hop.from, &Letter::from);
        if (letter == party.mail.end()) break;
        arrive(own, step, letter->content);
        costs.steps = std::max(costs.steps, party.time = std::max(party.time, letter->time));
        party.mail.erase(letter);
      }
      party.has_sent = false;
    }
  }
  for (size_t own = 0; own < plans.size(); ++own) {
    if (parties[own].next == plans[own].size() && parties[own].mail.empty()) continue;
    ADD_FAILURE() << own << " of " << plans.size() << " waits for ever, or leaves a message";
    break;
  }
  return costs;
}

template <class Plan>
auto plans_of(int count, Plan&& plan) {
  std::vector<decltype(plan(0))> plans;
  plans.reserve(count);
  for (int party = 0; party < count; ++party) plans.push_back(plan(party));
  return plans;
}

struct Value {
  uint64_t sum = 0;    // of a token for each party that was counted
  uint64_t order = 0;  // depends on the order of the operations, as rounding does

  Value operator+(const Value& right) const {
    return {sum + right.sum, std::rotl(order, 7) * 31 + right.order};
  }
  bool operator==(const Value&) const = default;
};

uint64_t token(size_t party) { return (party + 1) * (party + 7) * 0x9e37'79b9'7f4a'7c15; }

struct Round {
  explicit Round(const std::vector<RoundSteps>& plans, const std::vector<int>& host_of = {})
      : values(plans_of(static_cast<int>(plans.size()),
                        [](int own) {
                          return Value{token(own), token(own)};
                        })),
        earlier(plans.size()),
        costs(simulate(
            plans, [this](int own, const RoundStep&) { return values[own]; },
            [this](int own, const RoundStep& step, Value it) {
              merge(step.merge, values[own], earlier[own], it);
            },
            host_of)) {}

  static void merge(Merge merge, Value& value, Value& earlier, Value it) {
    using enum Merge;
    if (merge == first_earlier || merge == first_prefix) earlier = it;
    if (merge == more_earlier || merge == more_prefix || merge == last_earlier)
      earlier = earlier + it;
    if (merge == replace) value = it;
    if (merge == append) value = value + it;
    if (merge == prepend || merge == first_prefix || merge == more_prefix) value = it + value;
    if (merge == last_earlier) value = earlier + value;
  }

  bool all_have(Value value) const {
    return std::ranges::count(values, value) == std::ssize(values);
  }

  std::vector<Value> values;
  std::vector<Value> earlier;
  Costs costs;
};

// PEs are numbered host by host.
class Machine {
 public:
  explicit Machine(const std::vector<int>& populations) {
    for (const int count : populations) {
      leaders_.push_back(size());
      host_of_.insert(host_of_.end(), count, hosts() - 1);
    }
    pes_.resize(host_of_.size());
    std::iota(pes_.begin(), pes_.end(), 0);
  }
  Machine(int hosts, int pes_each) : Machine(std::vector<int>(hosts, pes_each)) {}

  int size() const { return static_cast<int>(host_of_.size()); }
  int hosts() const { return static_cast<int>(leaders_.size()); }

  Costs combine() const {
    const Round round(plans_of(size(), [&](int pe) { return combine_steps(levels_of(pe)); }),
                      host_of_);
    uint64_t sum = 0;
    for (const int pe : pes_) sum += token(pe);
    EXPECT_TRUE(round.all_have({sum, round.values[0].order})) << size();
    return round.costs;
  }

  // Nobody may leave before the PE that is `late` has entered.
  Costs sync(int late) const {
    std::vector<char> has_heard(pes_.size());
    has_heard[late] = 1;
    const Costs costs = simulate(
        plans_of(size(), [&](int pe) { return sync_steps(levels_of(pe)); }),
        [&](int own, const RoundStep&) { return has_heard[own]; },
        [&](int own, const RoundStep&, char news) {
          has_heard[own] = std::max(has_heard[own], news);
        },
        host_of_);
    EXPECT_EQ(std::ranges::count(has_heard, 1), size());
    return costs;
  }

  Costs spread(int root) const {
    const int host = host_of_[root];
    const std::vector plans = plans_of(size(), [&](int pe) {
      return spread_steps(levels_of(pe),
                          {root, host, host_of_[pe] == host ? root - leaders_[host] : 0});
    });
    for (const RoundStep& step : plans[root])
      EXPECT_EQ(step.hop.from, Hop::nobody) << "the root waits";
    const Round round(plans, host_of_);
    EXPECT_TRUE(round.all_have({token(root), token(root)})) << size();
    return round.costs;
  }

 private:
  Levels levels_of(int pe) const {
    const int host = host_of_[pe];
    const int end = host + 1 < hosts() ? leaders_[host + 1] : size();
    return {{leaders_, host},
            {std::span(pes_).subspan(leaders_[host], end - leaders_[host]), pe - leaders_[host]}};
  }

  std::vector<int> leaders_;
  std::vector<int> host_of_;
  std::vector<int> pes_;
};

std::vector<int> small_counts() {
  std::vector<int> counts(40);
  std::iota(counts.begin(), counts.end(), 1);
  counts.push_back(1000);
  return counts;
}

// The lower bounds are log2 of the hosts in steps, and for a broadcast a message for each other
// host. Equal bits on every host cost a reduction one more step where the hosts are no power of
// two.
void expect_best_rounds(const Machine& machine, int tree_levels) {
  SCOPED_TRACE(testing::Message() << machine.size() << " PEs on " << machine.hosts() << " hosts");
  const int steps = doubling_steps(machine.hosts());
  const auto hosts = static_cast<size_t>(machine.hosts());
  const size_t others = machine.size() - hosts;
  const Costs combine = machine.combine();
  EXPECT_LE(combine.steps, steps + (std::has_single_bit(hosts) ? 0 : 1) + 2 * tree_levels);
  EXPECT_LE(combine.between_hosts, hosts * steps);
  EXPECT_EQ(combine.messages - combine.between_hosts, 2 * others);
  const Costs sync = machine.sync(machine.size() * 2 / 3);
  EXPECT_LE(sync.steps, steps + 2 * tree_levels);
  EXPECT_EQ(sync.between_hosts, hosts * steps);
  const Costs spread = machine.spread(machine.size() * 2 / 3);
  EXPECT_LE(spread.steps, steps + tree_levels);
  EXPECT_EQ(spread.between_hosts, hosts - 1);
  EXPECT_EQ(spread.messages, machine.size() - 1);
}

TEST(Round, AFlatGroupExchangesItsBlocksInOneStep) {
  for (int count = 1; count <= host_radix; ++count) {
    std::vector<int> pes(count);
    std::iota(pes.begin(), pes.end(), 0);
    const Costs costs = simulate(
        plans_of(count,
                 [&](int own) {
                   return pairwise_steps({pes, own});
                 }),
        [](int own, const RoundStep& step) { return std::pair(own, step.sent_block); },
        [](int own, const RoundStep& step, std::pair<int, int> block) {
          EXPECT_EQ(block, std::pair(step.received_block, own));
        });
    EXPECT_EQ(costs.steps, std::min(count - 1, 1));
    EXPECT_EQ(costs.messages, static_cast<size_t>(count * (count - 1)));
  }
}

TEST(Round, TakesOneStepOnASmallHostAndFewOnALargeOne) {
  for (int pes = 1; pes <= 140; ++pes) {
    const Machine host(1, pes);
    const int steps = pes == 1 ? 0 : pes <= 8 ? 1 : pes <= 64 ? 3 : 5;
    EXPECT_LE(host.combine().steps, steps) << pes;
    EXPECT_LE(host.sync(pes - 1).steps, steps) << pes;
    EXPECT_EQ(host.spread(pes / 2).messages, pes - 1);
  }
}

TEST(Round, CostsTheLeastInAnyPlacement) {
  for (int hosts = 2; hosts <= 35; ++hosts) {
    expect_best_rounds(Machine(hosts, 1), 0);
    expect_best_rounds(
        Machine(plans_of(
            hosts, [&](int host) { return static_cast<int>(token(host + hosts) >> 40) % 20 + 1; })),
        2);
  }
}

TEST(Round, CostsTheLeastWith65536Pes) {
  expect_best_rounds(Machine(512, 128), 3);
  expect_best_rounds(Machine(683, 96), 3);
  expect_best_rounds(Machine(65536, 1), 0);
  std::vector<int> lopsided(32769, 1);
  lopsided[5] = 4096;
  expect_best_rounds(Machine(lopsided), 4);
}

TEST(Round, GatherReachesItsRootFromAll) {
  for (const int count : small_counts()) {
    const std::vector pes = plans_of(count, [](int own) { return own; });
    const Round round(plans_of(count, [&](int own) {
      return gather_steps({pes, own}, count / 3);
    }));
    uint64_t sum = 0;
    for (const int pe : pes) sum += token(pe);
    EXPECT_EQ(round.values[count / 3].sum, sum);
    EXPECT_EQ(round.costs.messages, count - 1);
  }
}

Costs scan(int count, decltype(chain_scan_steps) steps_of, bool inclusive) {
  const Round round(plans_of(count, [&](int own) { return steps_of(own, count, inclusive); }));
  uint64_t sum = 0;
  for (int own = 0; own < count; ++own) {
    const uint64_t earlier = std::exchange(sum, sum + token(own));
    if (round.earlier[own].sum == earlier && (!inclusive || round.values[own].sum == sum)) continue;
    ADD_FAILURE() << "party " << own << " of " << count;
    break;
  }
  return round.costs;
}

void expect_best_scans(int count) {
  for (const bool inclusive : {false, true}) {
    EXPECT_LE(scan(count, doubling_scan_steps, inclusive).steps, doubling_steps(count));
    EXPECT_EQ(scan(count, chain_scan_steps, inclusive).messages, count - 1);
  }
}

// A party's blocks are always consecutive ones from its own on, so a count stands for them. The
// simulation follows the sum of one block, or checks that each range joins what its receiver has.
void expect_best_block_schedules(int count) {
  SCOPED_TRACE(count);
  const int steps = doubling_steps(count);
  const auto distance = [=](int from, int to) { return (to - from + count) % count; };
  std::vector<int> sent(count);
  const auto most_sent = [&] {
    return std::ranges::max(std::exchange(sent, std::vector<int>(count)));
  };

  const int followed = count * 2 / 3;
  std::vector sums = plans_of(count, token);
  const uint64_t total = std::accumulate(sums.begin(), sums.end(), uint64_t{0});
  const Costs scatter = simulate(
      plans_of(count, [&](int own) { return reduce_scatter_hops(own, count); }),
      [&](int own, const BlockHop& hop) {
        sent[own] += hop.sent.count;
        return std::pair(hop.sent,
                         distance(hop.sent.first, followed) < hop.sent.count ? sums[own] : 0);
      },
      [&](int own, const BlockHop& hop, const auto& message) {
        ASSERT_TRUE(message.first.first == hop.received.first &&
                    message.first.count == hop.received.count);
        sums[own] += message.second;
      });
  EXPECT_EQ(sums[followed], total);
  EXPECT_EQ(scatter.steps, steps);
  EXPECT_EQ(most_sent(), count - 1);

  const auto gather = [&](const std::vector<std::vector<BlockHop>>& plans, std::vector<int> held,
                          int root) {
    const Costs costs = simulate(
        plans,
        [&](int own, const BlockHop& hop) {
          EXPECT_LE(distance(distance(root, own), hop.sent.first) + hop.sent.count,
                    held[own] == count ? 2 * count : held[own]);
          sent[own] += hop.sent.count;
          return hop.sent;
        },
        [&](int own, const BlockHop& hop, BlockRange blocks) {
          ASSERT_TRUE(blocks.first == hop.received.first && blocks.count == hop.received.count);
          ASSERT_TRUE(blocks.count == count ||
                      distance(distance(root, own), blocks.first) == held[own]);
          held[own] += blocks.count;
        });
    EXPECT_EQ(std::ranges::count(held, count), count) << "each block must arrive exactly once";
    return costs;
  };
  EXPECT_EQ(gather(plans_of(count, [&](int own) { return allgather_hops(own, count); }),
                   std::vector(count, 1), 0)
                .steps,
            steps);
  EXPECT_EQ(most_sent(), count - 1);

  const int root = count / 3;
  std::vector held(count, 0);
  held[root] = count;
  EXPECT_LE(
      gather(plans_of(count, [&](int own) { return broadcast_hops(own, count, root); }), held, root)
          .steps,
      2 * steps);
  EXPECT_LE(most_sent(), 2 * (count - 1));
}

TEST(Schedule, ScansAndBlocksCostTheLeast) {
  for (const int count : small_counts()) {
    expect_best_scans(count);
    expect_best_block_schedules(count);
  }
}

TEST(Schedule, ScansAndBlocksCostTheLeastWith65536Hosts) {
  expect_best_scans(65535);
  expect_best_block_schedules(65536);
  expect_best_block_schedules(40'961);
}

TEST(Schedule, ALongScanTakesTheChainOnceThatIsShorter) {
  EXPECT_FALSE(scans_along_chain(512, 32));
  EXPECT_TRUE(scans_along_chain(512, 128));
  EXPECT_TRUE(scans_along_chain(3, 2));
}

TEST(Schedule, TheTreeOfAGpuBroadcastReachesEachPartyOnce) {
  for (const int count : small_counts()) {
    const int root = count / 3;
    const Round round(plans_of(count, [&](int own) {
      return plans_of(doubling_steps(count), [&](int step) {
        return RoundStep{broadcast_hop(own, count, root, step), Merge::replace};
      });
    }));
    EXPECT_TRUE(round.all_have({token(root), token(root)}));
    EXPECT_EQ(round.costs.messages, count - 1);
  }
}

TEST(Schedule, RotationCarriesEachBlockItsDistance) {
  for (const int count : {2, 3, 7, 32, 33, 1000, 65535, 65536}) {
    const int origin = count * 2 / 3;
    for (int distance = 0; distance < count; ++distance) {
      int party = origin;
      for (int step = 0; step < doubling_steps(count); ++step) {
        if ((distance >> step & 1) == 0) continue;
        const int next = rotation_hop(party, count, step).to;
        ASSERT_EQ(rotation_hop(next, count, step).from, party);
        party = next;
      }
      ASSERT_EQ(party, (origin + distance) % count);
    }
  }
}

TEST(Schedule, EveryTwoPartiesMeetInOneTurn) {
  for (const int count : {1, 2, 7, 512, 65535}) {
    const int own = count * 2 / 3;
    std::vector<int> meetings(count);
    for (int turn = 0; turn < count; ++turn) {
      const int partner = partner_in_turn(own, count, turn);
      ASSERT_EQ(partner_in_turn(partner, count, turn), own);
      ++meetings[partner];
    }
    EXPECT_EQ(std::ranges::count(meetings, 1), count);
  }
}

TEST(Schedule, AnAlltoallOfShortBlocksSendsFewMessagesFromEachPe) {
  using enum AlltoallMethod;
  EXPECT_EQ(alltoall_method(512, 128, 8), agents) << "4 messages";
  EXPECT_EQ(alltoall_method(65536, 1, 8), forwarding) << "16 messages";
  EXPECT_EQ(alltoall_method(512, 128, 1 * MiB), pairs);
  EXPECT_EQ(alltoall_method(4, 1, 8), pairs);
}

TEST(Slices, CoverTheArrayEvenly) {
  for (const int count : {1, 2, 3, 7, 40, 1000, 65535, 65536}) {
    for (const size_t size : {size_t{1}, size_t{64}, size_t{65}, size_t{9999}, 5 * GiB + 16}) {
      size_t end = 0;
      for (int party = 0; party < count; ++party) {
        const Slice slice = slice_of(size, party, count);
        ASSERT_EQ(slice.offset, end);
        ASSERT_TRUE(slice.size == 0 || slice.offset % cache_line == 0);
        ASSERT_LE(slice.size, size / static_cast<size_t>(count) + cache_line);
        end += slice.size;
      }
      EXPECT_EQ(end, size);
    }
  }
}

}  // namespace
}  // namespace transom
