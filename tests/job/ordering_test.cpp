// TRANSOM_ORDERING=weakest. The API suites run with it too, to show that correct programs pass.
#include "job/jobs.h"

namespace transom::test {
namespace {

class WeakestOrdering : public LaunchedJob {
 protected:
  WeakestOrdering() { set("TRANSOM_ORDERING=weakest"); }

  void shows(const char* mistake) {
    over("shm,tcp", [&] {
      succeeds(concat("$launch -n 3 $scenario unordered ", mistake));
      expect_lines(1, "^wrong$");
      succeeds(concat("$launch -n 3 $scenario unordered ", mistake, " mended"));
      expect_lines(1, "^right$");
    });
  }

  std::string order_with(int seed) {
    succeeds(concat("TRANSOM_ORDERING_SEED=", seed, " $launch -n 1 $scenario order_of_landing"));
    return job().output;
  }
};

const Placement weakest_ordering("WeakestOrdering.*", {.isolated = true, .mostly_waits = true});

TEST_F(WeakestOrdering, ShowsAMissingFence) { shows("fence"); }
TEST_F(WeakestOrdering, ShowsAMissingFenceBeforeFurtherOperations) { shows("earlier_fence"); }
TEST_F(WeakestOrdering, ShowsALateFenceBeforeAFetch) { shows("fence_and_fetch"); }
TEST_F(WeakestOrdering, ShowsALateFenceBeforeAnAdd) { shows("fence_and_add"); }
TEST_F(WeakestOrdering, ShowsAMissingFenceWithinOneLine) { shows("one_line"); }
TEST_F(WeakestOrdering, ShowsAFenceOnAnotherContext) { shows("other_context"); }
TEST_F(WeakestOrdering, ShowsAFenceInPlaceOfAQuiet) { shows("quiet"); }
TEST_F(WeakestOrdering, ShowsASyncInPlaceOfABarrier) { shows("barrier"); }
TEST_F(WeakestOrdering, ShowsASourceThatIsReused) { shows("source"); }
TEST_F(WeakestOrdering, ShowsAResultThatIsReadEarly) { shows("result"); }

TEST_F(WeakestOrdering, ServesAProgramThatUsesLoadsAndStores) {
  succeeds("$launch -n 2 $scenario wait_by_loads");
  succeeds("$launch -n 2 $scenario wait_by_loads again");
}

TEST_F(WeakestOrdering, TheSeedChoosesTheOrder) {
  const std::string first = order_with(5);
  EXPECT_NE(first, "0 1 2 3 4 5 6 7 8 9 10 11\n");
  EXPECT_EQ(order_with(5), first);
  EXPECT_NE(order_with(6), first);
}

}  // namespace
}  // namespace transom::test
