// What transom-info --check would do on a cluster of any size.
#include "tools/check_plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"

namespace transom::test {
namespace {

std::vector<PePair> pairs_among(size_t hosts) {
  std::vector<PePair> pairs;
  for (size_t round = 1; round <= std::min(most_rounds, hosts); ++round) {
    for (size_t host = 0; host < hosts; ++host) {
      const auto other = partner_in_round(round, host, hosts);
      if (!other) continue;
      EXPECT_EQ(partner_in_round(round, *other, hosts), host);
      if (host < *other) pairs.push_back({static_cast<int>(host), static_cast<int>(*other)});
    }
  }
  return pairs;
}

TEST(CheckPlan, AFewHostsAllMeetOnce) {
  for (size_t hosts = 1; hosts <= most_rounds; ++hosts) {
    std::multiset<std::pair<int, int>> met;
    for (const auto [low, high] : pairs_among(hosts)) met.emplace(low, high);
    EXPECT_EQ(met.size(), hosts * (hosts - 1) / 2);
    for (const auto& pair : met) EXPECT_EQ(met.count(pair), 1U);
  }
}

TEST(CheckPlan, ManyHostsAreAllChainedTogether) {
  for (const size_t hosts : {9, 10, 511, 512}) {
    std::vector<int> group(hosts);
    std::iota(group.begin(), group.end(), 0);
    for (const auto [low, high] : pairs_among(hosts)) {
      std::ranges::replace(group, int{group[high]}, int{group[low]});
    }
    EXPECT_EQ(std::set(group.begin(), group.end()).size(), 1U) << hosts;
  }
}

TEST(CheckPlan, HostsThatDifferOnlyInAddressesAreOfOneKind) {
  const auto host = [](int number, const char* firmware) {
    return concat("tcp: eth0 198.51.100.", number, ", ib0 2001:db8::", number,
                  "\nmlx5_0:1: InfiniBand, LID ", number, ", 200000 Mbit/s\n",
                  "mlx5_1:1: RoCE v2 over IPv4, GID 3 (192.0.2.", number, "), firmware ", firmware);
  };
  const std::vector descriptions{host(1, "20.39.1002"), host(2, "20.39.1002"),
                                 host(3, "20.43.1014"), host(4, "20.39.1002")};
  EXPECT_EQ(sort_into_kinds(descriptions), (std::vector<size_t>{0, 0, 1, 0}));
}

TEST(CheckPlan, FeaturesAreTriedForEachCombinationOfKindsUpToALimit) {
  const std::vector<PePair> pairs = pairs_among(512);
  std::vector<size_t> kinds(512);
  EXPECT_EQ(choose_feature_pairs(pairs, kinds).size(), 1U);
  kinds[300] = 1;
  const std::vector<PePair> chosen = choose_feature_pairs(pairs, kinds);
  ASSERT_EQ(chosen.size(), 2U);
  EXPECT_TRUE(chosen[1].low == 300 || chosen[1].high == 300);
  std::iota(kinds.begin(), kinds.end(), 0);
  std::set<int> ends;
  for (const auto [low, high] : choose_feature_pairs(pairs, kinds)) ends.insert({low, high});
  EXPECT_EQ(ends.size(), 2 * most_feature_pairs);
}

}  // namespace
}  // namespace transom::test
