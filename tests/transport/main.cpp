#include <gtest/gtest.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <iostream>

#include "base/error.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

constexpr int skipped = 77;  // as Automake reads it
constexpr unsigned seconds_per_test = 300;

// A hang ends the program by SIGALRM, with the test's name as its last line.
class Watchdog : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { alarm(seconds_per_test); }
};

}  // namespace

bool enter_private_network() {
  if (unshare(CLONE_NEWNET) != 0) return false;
  const Descriptor control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ);
  loopback.ifr_flags = IFF_UP;
  if (ioctl(control.get(), SIOCSIFFLAGS, &loopback) != 0)
    fail("cannot bring lo up: ", Errno{errno});
  return true;
}

}  // namespace transom::test

// ThreadSanitizer notes what a send has read only after the call has returned. By then the
// receiving PE, being in the same process, may have seen the bytes and let the test overwrite their
// source. And libudev, which hwloc calls, seeds a global when two PEs first start side by side.
extern "C" const char* __tsan_default_suppressions() { return "race:^send$\nrace:libudev.so"; }

int main(int argc, char** argv) {
  using namespace transom::test;
  if (const std::string obstacle = platform::enter(); !obstacle.empty()) {
    std::cout << "skipped: " << obstacle << '\n';
    return skipped;
  }
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Watchdog);
  return RUN_ALL_TESTS();
}
