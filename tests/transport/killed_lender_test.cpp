// What the kernel has to take apart when a process dies in the middle of a loan.
#include <csignal>
#include <optional>

#include "transport/child.h"
#include "transport/lending.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

class KilledLender : public VariantTest {
 protected:
  // The lease is older than the connection on which it is live.
  static void lend_twice_and_stop() {
    Side lender(with::verbs() + GetParam(), 1);
    Side borrower(with::verbs() + GetParam(), 2);
    const auto lease = lender.transport->make_lease();
    const auto lend = [&](BothEnds& connection) {
      lease->grant(*connection.lenders, 0, lender.region, lender.memory.range(), Right::read);
      return eventually([&] { return lender.poll(), lease->ready(); });
    };
    BothEnds first(lender, borrower);
    ASSERT_TRUE(lend(first));
    ASSERT_TRUE(eventually([&] { return lender.poll(), lease->revoke(); }));
    BothEnds second(lender, borrower);
    ASSERT_TRUE(lend(second));
    raise(SIGSTOP);
  }
};

TEST_P(KilledLender, DoesNotLinger) {
  std::optional<Child> lender(std::in_place, lend_twice_and_stop);
  ASSERT_TRUE(lender->stopped());
  const auto killed = Clock::now();
  lender.reset();
  EXPECT_LT(Clock::now() - killed, std::chrono::seconds(20)) << "the driver gave up on an object";
}

INSTANTIATE_TEST_SUITE_P(With, KilledLender, testing::ValuesIn(platform::lease_variants()),
                         name_of);

}  // namespace
}  // namespace transom::test
