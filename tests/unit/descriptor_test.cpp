#include "base/descriptor.h"

#include <fcntl.h>

#include "unit/child.h"

namespace transom::test {
namespace {

Descriptor open_null() {
  return open_descriptor([] { return open("/dev/null", O_RDONLY | O_CLOEXEC); });
}

TEST(Descriptors, NeverTakeTheNumberOfAClosedStandardStream) {
  in_child([] {
    close(STDIN_FILENO);
    EXPECT_GT(open_null().get(), STDERR_FILENO);
    {
      const StandardStreamsHeld held;
      EXPECT_GT(dup(STDERR_FILENO), STDERR_FILENO);
    }
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
  });
}

TEST(Descriptors, TheSoftLimitRisesOnlyWhenItIsInTheWay) {
  in_child([] {
    lower_limit(RLIMIT_NOFILE, 40);
    make_room_for_descriptors(10);
    EXPECT_EQ(sysconf(_SC_OPEN_MAX), 40);
    std::vector<Descriptor> many;
    while (many.size() < 200) ASSERT_TRUE(many.emplace_back(open_null()));
  });
}

}  // namespace
}  // namespace transom::test
