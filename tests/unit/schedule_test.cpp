// Runs the collectives' schedules against a simulated network, in which a message takes one step.
#include "collective/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "collective/sync_buffer.h"
#include "collective/sync_schedule.h"

namespace transom {
namespace {

// What a party knows, and after how many messages in a row.
struct Value {
  uint64_t sum = 0;    // of a token for each party that was counted
  uint64_t order = 0;  // depends on the order of the operations, as rounding does
  int steps = 0;
};

uint64_t token(size_t party) { return (party + 1) * (party + 7) * 0x9e37'79b9'7f4a'7c15; }

Value combined(const Value& left, const Value& right) {
  return {left.sum + right.sum, std::rotl(left.order, 7) * 31 + right.order,
          std::max(left.steps, right.steps)};
}

Value delivered(Value value) {
  ++value.steps;
  return value;
}

std::vector<Value> own_values(int count, size_t first = 0) {
  std::vector<Value> values;
  for (size_t party = first; party < first + static_cast<size_t>(count); ++party) {
    values.push_back({token(party), token(party), 0});
  }
  return values;
}

uint64_t sum_of_tokens(int count) {
  uint64_t sum = 0;
  for (const Value& value : own_values(count)) sum += value.sum;
  return sum;
}

// Returns the steps that the slowest party took.
int expect_one_result(const std::vector<Value>& values) {
  const uint64_t sum = sum_of_tokens(static_cast<int>(values.size()));
  EXPECT_TRUE(std::ranges::all_of(values, [&](const Value& value) {
    return value.sum == sum && value.order == values.front().order;
  }));
  return std::ranges::max(values, {}, &Value::steps).steps;
}

// The parties of one level. A message is found only at the port to which it was sent.
class SimulatedLevel {
 public:
  SimulatedLevel(std::vector<Value> values, int ports,
                 const std::function<Level<SyncLink>(int)>& plan)
      : values_(std::move(values)), ports_(static_cast<size_t>(ports)), cells_(size() * ports_) {
    for (size_t party = 0; party < size(); ++party)
      levels_.push_back(plan(static_cast<int>(party)));
  }

  std::vector<Value>& values() { return values_; }

  // Children are numbered after their parents.
  void rise() {
    for (size_t party = size(); party-- > 0;) {
      for (const SyncLink& child : levels_[party].children) {
        values_[party] = combined(values_[party], receive(party, child));
      }
      if (const auto& parent = levels_[party].parent) send(party, *parent);
    }
    for (size_t index = 0; index < levels_[0].exchanges.size(); ++index) exchange(index);
  }

  void descend() {
    for (size_t party = 0; party < size(); ++party) {
      if (const auto& parent = levels_[party].parent) values_[party] = receive(party, *parent);
      for (const SyncLink& child : levels_[party].children) send(party, child);
    }
    EXPECT_TRUE(std::ranges::none_of(cells_, &Cell::has_value)) << "a message was not awaited";
  }

 private:
  using Cell = std::optional<std::pair<size_t, Value>>;

  size_t size() const { return values_.size(); }

  Cell& cell(size_t party, int port) {
    EXPECT_LT(port, ports_);
    return cells_.at(party * ports_ + static_cast<size_t>(port));
  }

  void send(size_t party, const SyncLink& link) {
    Cell& there = cell(static_cast<size_t>(link.peer), link.peer_port);
    EXPECT_FALSE(there.has_value());
    there = {party, delivered(values_[party])};
  }

  Value receive(size_t party, const SyncLink& link) {
    const auto [sender, value] = std::exchange(cell(party, link.port), std::nullopt).value();
    EXPECT_EQ(sender, link.peer);
    return value;
  }

  void exchange(size_t index) {
    for (size_t party = 0; party < size(); ++party) {
      if (levels_[party].parent) continue;
      for (const SyncLink& other : levels_[party].exchanges.at(index).others) send(party, other);
    }
    for (size_t party = 0; party < size(); ++party) {
      if (levels_[party].parent) continue;
      const Exchange<SyncLink>& exchange = levels_[party].exchanges[index];
      std::vector<Value> operands;
      for (const SyncLink& other : exchange.others) operands.push_back(receive(party, other));
      operands.insert(operands.begin() + exchange.place, values_[party]);
      values_[party] = std::accumulate(operands.begin() + 1, operands.end(), operands[0], combined);
    }
  }

  std::vector<Value> values_;
  size_t ports_;
  std::vector<Cell> cells_;
  std::vector<Level<SyncLink>> levels_;
};

// The steps of a round, with this many PEs on each host.
int steps_of_round(const std::vector<int>& populations) {
  const Shape shape{static_cast<int>(populations.size()), std::ranges::max(populations)};
  std::vector<SimulatedLevel> hosts;
  std::vector<Value> at_leaders;
  size_t pes = 0;
  for (const int count : populations) {
    hosts.emplace_back(own_values(count, pes), ports_within_host(shape),
                       [&](int place) { return level_within_host(shape, place, count); });
    hosts.back().rise();
    at_leaders.push_back(hosts.back().values()[0]);
    pes += static_cast<size_t>(count);
  }
  SimulatedLevel leaders(at_leaders, ports_between_hosts(shape),
                         [&](int host) { return level_between_hosts(shape, host); });
  leaders.rise();
  leaders.descend();
  std::vector<Value> results;
  for (size_t host = 0; host < hosts.size(); ++host) {
    hosts[host].values()[0] = leaders.values()[host];
    hosts[host].descend();
    results.insert(results.end(), hosts[host].values().begin(), hosts[host].values().end());
  }
  EXPECT_GE(SyncGeometry(shape, static_cast<int>(pes), small_sync_size).capacity, 8);
  return expect_one_result(results);
}

std::vector<int> alike(size_t hosts, int pes) { return std::vector<int>(hosts, pes); }

TEST(Round, TakesOneStepOnASmallHostAndBetweenTwoHosts) {
  EXPECT_EQ(steps_of_round({1}), 0);
  for (int pes = 2; pes <= 8; ++pes) EXPECT_EQ(steps_of_round({pes}), 1) << pes;
  EXPECT_EQ(steps_of_round({1, 1}), 1);
}

TEST(Round, GivesAllTheSameResultInAnyPlacement) {
  for (int pes = 1; pes <= 140; ++pes) EXPECT_LE(steps_of_round({pes}), 5) << pes;
  for (size_t hosts = 2; hosts <= 35; ++hosts) {
    std::vector<int> uneven;
    for (size_t host = 0; host < hosts; ++host) {
      uneven.push_back(static_cast<int>(token(host * hosts) >> 40) % 20 + 1);
    }
    EXPECT_LE(steps_of_round(uneven), 11) << hosts;
    EXPECT_LE(steps_of_round(alike(hosts, 1)), 7) << hosts;
  }
}

TEST(Round, IsLogarithmicAndFitsASmallBoardWith65536Pes) {
  EXPECT_EQ(steps_of_round(alike(65536, 1)), 16);
  EXPECT_LE(steps_of_round(alike(512, 128)), 2 * 7 + 9);
  std::vector<int> lopsided = alike(32769, 1);
  lopsided[5] = 4096;
  EXPECT_LE(steps_of_round(lopsided), 2 * 12 + 17);
}

TEST(SyncGeometry, CellsFitTheBoard) {
  for (const size_t size : {small_sync_size, 32 * KiB}) {
    for (const Shape shape : {Shape{1, 1}, {1, 2}, {1, 8}, {3, 3}, {64, 64}, {1000, 256}}) {
      const SyncGeometry geometry(shape, shape.hosts * shape.most_on_a_host, size);
      const int ports = ports_within_host(shape) + ports_between_hosts(shape);
      EXPECT_LE(geometry.header_size + 2 * geometry.cell_size * static_cast<size_t>(ports), size);
      EXPECT_LE(geometry.capacity + sizeof(uint64_t), geometry.cell_size);
    }
  }
  EXPECT_ANY_THROW(SyncGeometry({1 << 20, 1 << 20}, 1 << 21, small_sync_size));
}

std::vector<int> counts() {
  std::vector<int> counts(40);
  std::iota(counts.begin(), counts.end(), 1);
  counts.insert(counts.end(), {1000, 65535, 65536});
  return counts;
}

// Each message gives its receiver the value arrive(receiver, step, its value, the sender's).
void run_relay(std::vector<Value>& values, int steps, const std::function<Hop(int, int)>& hop_of,
               const std::function<Value(int, int, const Value&, const Value&)>& arrive) {
  const auto count = static_cast<int>(values.size());
  ASSERT_LE(steps, SyncBuffer::relay_steps(count));
  for (int step = 0; step < steps; ++step) {
    const std::vector<Value> before = values;
    for (int party = 0; party < count; ++party) {
      const Hop hop = hop_of(party, step);
      ASSERT_TRUE(hop.to == Hop::nobody || hop_of(hop.to, step).from == party);
      if (hop.from == Hop::nobody) continue;
      ASSERT_EQ(hop_of(hop.from, step).to, party);
      Value& own = values[static_cast<size_t>(party)];
      own = arrive(party, step, own, delivered(before.at(static_cast<size_t>(hop.from))));
    }
  }
}

TEST(Relay, BroadcastReachesEachPartyOnce) {
  for (const int count : counts()) {
    for (const int root : {0, count / 3, count - 1}) {
      std::vector<Value> values(static_cast<size_t>(count));
      values[static_cast<size_t>(root)].sum = 1;
      run_relay(
          values, doubling_steps(count),
          [&](int party, int step) { return broadcast_hop(party, count, root, step); },
          [](int, int, const Value& own, const Value& theirs) { return combined(own, theirs); });
      EXPECT_TRUE(std::ranges::all_of(values, [](const Value& it) { return it.sum == 1; }))
          << count;
    }
  }
  EXPECT_EQ(doubling_steps(65536), 16);
}

TEST(Relay, PrefixSumsTheEarlierParties) {
  for (const int count : counts()) {
    std::vector<Value> values = own_values(count);
    run_relay(
        values, doubling_steps(count),
        [&](int party, int step) { return prefix_hop(party, count, step); },
        [](int, int, const Value& own, const Value& theirs) { return combined(theirs, own); });
    uint64_t sum = 0;
    for (size_t party = 0; party < values.size(); ++party) {
      sum += token(party);
      ASSERT_EQ(values[party].sum, sum) << party << " of " << count;
    }
  }
}

TEST(Relay, ButterflyGivesAllTheSameResult) {
  for (const int count : counts()) {
    std::vector<Value> values = own_values(count);
    run_relay(
        values, butterfly_steps(count),
        [&](int party, int step) { return butterfly_hop(party, count, step).hop; },
        [&](int party, int step, const Value& own, const Value& theirs) {
          const auto [hop, is_result] = butterfly_hop(party, count, step);
          if (is_result) return theirs;
          return party < hop.from ? combined(own, theirs) : combined(theirs, own);
        });
    EXPECT_LE(expect_one_result(values), doubling_steps(count) + 1) << count;
  }
}

TEST(Relay, RotationCarriesEachBlockItsDistance) {
  for (const int count : counts()) {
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

TEST(Slices, CoverTheArrayEvenly) {
  for (const int count : counts()) {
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
