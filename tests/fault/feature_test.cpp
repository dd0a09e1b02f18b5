// The trials of transom-info --check pass on sound NICs, and each fails on a NIC with its defect.
#include <map>

#include "double/profiles.h"
#include "tools/features.h"
#include "transport/checks.h"
#include "transport/machines.h"

namespace transom::test {
namespace {

using verbs_double::Profile;
using Verdict = TrialOutcome::Verdict;

#ifdef __SANITIZE_THREAD__
constexpr bool reports_races = true;
#else
constexpr bool reports_races = false;
#endif

class Features : public CleanTest {
 protected:
  // Between PEs 0 and 1. A third has no partner, as most PEs of a large check.
  TrialOutcome run(const Feature& feature) const {
    constexpr int pes = 3;
    Board board(pes);
    TrialOutcome outcome;
    in_parallel(pes, [&](int pe) {
      BoardBootstrap bootstrap(board, pe);
      const Trial::Role role{pe < 2 ? 1 - pe : -1, pe == 0, 1, has_windows_, {}};
      Settings settings = settings_;
      if (own_devices_) settings.verbs_devices.wanted = {concat("double", pe % 2)};
      const auto halves = try_feature(bootstrap, settings, feature, role);
      if (pe == 2) outcome = outcome_of_pair(halves[0], halves[1]);
    });
    return outcome;
  }

  TrialOutcome run(std::string_view name) const {
    return run(*std::ranges::find(verbs_features(), name, &Feature::name));
  }

  void expect_failure(std::string_view name, std::string_view words) const {
    const TrialOutcome outcome = run(name);
    EXPECT_EQ(outcome.verdict, Verdict::failed) << name;
    EXPECT_TRUE(mentions(outcome.note, words)) << name;
  }

  Settings settings_;
  bool has_windows_ = true;
  bool own_devices_ = false;
};

TEST_F(Features, EachPassesWhereTheNicHasIt) {
  for (const Profile& nic : {verbs_double::connectx_infiniband(), verbs_double::omni_path(),
                             verbs_double::intel_e810()}) {
    verbs_double::install({.devices = {nic}});
    has_windows_ = nic.windows == verbs_double::Windows::type_2;
    const std::map<std::string_view, bool> offered{{"inline WRITE and flush", nic.max_inline != 0},
                                                   {"fetch-add", nic.atomics},
                                                   {"compare-swap", nic.atomics},
                                                   {"on-demand paging", nic.on_demand != 0}};
    for (const Feature& feature : verbs_features()) {
      const bool is_there = offered.contains(feature.name)
                                ? offered.at(feature.name)
                                : has_windows_ || feature.leases != LeaseKind::window;
      const TrialOutcome outcome = run(feature);
      EXPECT_EQ(outcome.verdict, is_there ? Verdict::passed : Verdict::absent)
          << nic.name << ", " << feature.name << ": " << outcome.note;
    }
    EXPECT_EQ(verbs_double::take_violations(), std::vector<std::string>{});
    EXPECT_EQ(verbs_double::live_objects(), std::vector<std::string>{});
  }
}

TEST_F(Features, EachNoticesWrongData) {
  for (const Feature& feature : verbs_features()) {
    // Where flags or a protocol's own messages would be hit too, only longer data is.
    const bool orders = feature.name.starts_with("data, ");
    const size_t shortest = orders || feature.bytes != 0 ? 2 * KiB : sizeof(uint64_t);
    verbs_double::install(
        {.devices = {{.on_demand = verbs_double::all_on_demand, .corrupts_from = shortest}}});
    expect_failure(feature.name, orders ? "before its data" : "wrong data");
  }
}

TEST_F(Features, AFlagThatOvertakesItsDataIsNoticed) {
  if (reports_races) GTEST_SKIP() << "the late data races with the trial's look at it";
  verbs_double::install({.devices = {{.relaxed_ordering = true}}});
  EXPECT_EQ(run("data, fence, flag").verdict, Verdict::passed);
  EXPECT_EQ(run("data, flush, flag").verdict, Verdict::passed);
  verbs_double::install(
      {.devices = {{.relaxed_ordering = true}}, .placement_delay = std::chrono::milliseconds(2)});
  settings_.verbs_ordered_writes = true;
  expect_failure("data, fence, flag", "unset TRANSOM_VERBS_ORDERED_WRITES");
  expect_failure("data, flush, flag", "before its data");
}

TEST_F(Features, AKeyThatOutlivesItsRevocationIsNoticed) {
  verbs_double::install({.devices = {{.ignores_invalidation = true}}});
  expect_failure("revoked window", "still worked");
  EXPECT_EQ(run("revoked registration").verdict, Verdict::passed);
}

TEST_F(Features, PagingThatIsOnlyClaimedIsNamed) {
  verbs_double::install(
      {.devices = {{.on_demand = verbs_double::all_on_demand, .paging_loses_offsets = true}}});
  EXPECT_TRUE(mentions(run("on-demand paging").note, "claims it but fails"));
}

TEST_F(Features, ANicThatFailsAtOneEndEndsOnlyThatTrial) {
  for (const char* name : {"WRITE in place", "put by pull, windows"}) {
    verbs_double::fail(verbs_double::Call::alloc_pd, 1);
    expect_failure(name, "protection domain");
    EXPECT_EQ(run(name).verdict, Verdict::passed);
  }
}

// Each PE's NIC passes its own test, and gets no answer from the other's.
TEST_F(Features, NicsThatDoNotMeetFailEachTrialInTime) {
  verbs_double::install(on::two_rails());
  own_devices_ = true;
  settings_.verbs_retry_time = 0.001;
  expect_failure("WRITE in place", "does not reach");
  expect_failure("put by push, windows", "does not reach");
  settings_.peer_timeout = 1;  // the target of this one waits for a flag
  EXPECT_TRUE(run("data, fence, flag").has_failed());
}

}  // namespace
}  // namespace transom::test
