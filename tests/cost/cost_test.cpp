// Costs that can be counted. They hold for an optimised build without sanitizers.
#include <iostream>
#include <map>

#include "base/words.h"
#include "job/jobs.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

// The instructions of each "FUNCTION'CALLER'..." of a callgrind profile, less those of sending a
// batch, which thousands of puts share.
std::map<std::string_view, uint64_t> own_costs(const std::string& profile) {
  std::map<std::string_view, uint64_t> costs;
  std::string_view function;
  bool is_callees = false;  // the line after "calls=" has the cost of the function that is called
  for (const std::string_view line : split(profile, "\n")) {
    if (std::exchange(is_callees, line.starts_with("calls="))) continue;
    if (line.starts_with("fn=")) function = line.substr(3);
    if (line[0] < '0' || line[0] > '9' || function.find("continue_batch") != line.npos) continue;
    const auto fields = split(line, " ");
    const uint64_t cost = fields.size() > 1 ? leading_number(fields[1]).value_or(0) : 0;
    if (cost != 0) costs[function] += cost;
  }
  return costs;
}

class Costs : public LaunchedJob {
 protected:
  uint64_t figure(const char* key) const { return keyed_number(job().output, key).value_or(0); }

  void costs_at_most(uint64_t allowed, const char* call) {
    succeeds(concat(
        "TRANSOM_TRANSPORTS=verbs HWLOC_COMPONENTS=-x86 valgrind --tool=callgrind "
        "--callgrind-out-file=profile --fair-sched=yes --compress-strings=no --compress-pos=no "
        "--separate-callers=30 '--toggle-collect=*",
        call, "' $build/tests/cost/put_cost"));
    const uint64_t puts = figure("puts=");
    ASSERT_GT(puts, 0U) << job();
    const std::string profile = read_file(scratch / "profile");
    uint64_t sum = 0;
    std::multimap<uint64_t, std::string_view, std::greater<>> by_cost;
    for (const auto& [function, cost] : own_costs(profile)) {
      sum += cost;
      by_cost.emplace(cost, function.substr(0, function.find('\'')));
      for (const char* slow : {"malloc", "operator new", "mutex"}) {
        EXPECT_EQ(function.find(slow), function.npos) << function;
      }
    }
    std::string listing;
    for (const auto& [cost, function] : by_cost) listing += concat(cost, " ", function, "\n");
    const uint64_t each = (sum + puts - 1) / puts;
    std::cout << call << ": " << each << " instructions\n";
    EXPECT_TRUE(each > 0 && each <= allowed) << listing << allowed << " are allowed";
  }
};

const Placement costs("Costs.*", {.part = "hosts", .hosts = 1});

TEST_F(Costs, ASmallPutOverVerbsTakesFewInstructions) {
  costs_at_most(100, "shmem_ctx_long_p");
  costs_at_most(100, "shmem_ctx_putmem");
}

TEST_F(Costs, APeOfTheLargestJobKeepsItsBudgets) {
  succeeds("$source/contrib/lab/host-shell h1 $build/tests/cost/cluster_cost");
  std::cout << job().output;
  EXPECT_GT(figure("accepted="), 100U);
  EXPECT_GT(figure("descriptors="), 0U);
  EXPECT_LE(figure("descriptors="), 32U);  // none for a host; a socket to each neighbour may follow
  EXPECT_LE(figure("bytes="), 64U << 20);
  EXPECT_LE(figure("queue_pairs_of_a_host="), 100000U);
  EXPECT_EQ(figure("refused="), 0U);
}

TEST_F(Costs, AnUnusedPeTakesFewBytes) {
  succeeds("$source/contrib/lab/host-shell h1 $build/tests/cost/state_cost");
  std::cout << job().output;
  EXPECT_GT(figure("bytes="), 0U);
  EXPECT_LT(figure("bytes="), 256U);
}

}  // namespace
}  // namespace transom::test
