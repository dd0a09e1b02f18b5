#include "transport/hosts.h"

#include <arpa/inet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include <cstring>
#include <fstream>
#include <mutex>

#include "base/descriptor.h"
#include "base/error.h"

namespace transom::test {
namespace {

void check(int result, const char* what) {
  if (result != 0) fail("cannot ", what, ": ", Errno{errno}, "; run the test as root");
}

void add_interface() {
  const Descriptor control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::string_view("hosts0").copy(request.ifr_name, IFNAMSIZ);
  check(ioctl(control.get(), SIOCBRADDBR, request.ifr_name), "add a bridge");
  sockaddr_in address{AF_INET, 0, {inet_addr("198.51.100.1")}, {}};
  std::memcpy(&request.ifr_addr, &address, sizeof address);
  check(ioctl(control.get(), SIOCSIFADDR, &request), "give the bridge an address");
  request.ifr_flags = IFF_UP;
  check(ioctl(control.get(), SIOCSIFFLAGS, &request), "bring the bridge up");
}

}  // namespace

void enter_host(int host) {
  check(unshare(CLONE_NEWNS | CLONE_NEWUTS), "make namespaces");
  static std::once_flag added;
  std::call_once(added, add_interface);
  const std::string name = concat("h", host);
  check(sethostname(name.data(), name.size()), "name a host");
  check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "keep mounts private");
  check(mount("tmpfs", "/proc/sys/kernel/random", "tmpfs", 0, nullptr), "hide the boot id");
  std::ofstream("/proc/sys/kernel/random/boot_id") << name;
}

}  // namespace transom::test
