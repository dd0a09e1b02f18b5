// Where tests run. main() starts each test as a process of its own, in a place that it makes:
//
//   const Placement on_three_hosts("TcpHosts.*", {.part = "hosts", .hosts = 3});
//
// A program runs the tests of the part `host`, or of the one that --part=NAME gives. A filter that
// names tests chooses among all parts.
#pragma once

#include <string>

namespace transom::test {

struct Place {
  // The part of contrib/check. The tests of "verbs" get an RDMA device, and those of "verbs-hosts"
  // get three hosts with a device each. They use the ones that are there, so they must undo what
  // they change. Where there are none, a guest is booted.
  std::string part = "host";
  // A network, mounts and a host name of its own, by contrib/lab/isolate.
  bool isolated = false;
  // The same, with this many hosts of contrib/lab/test-hosts.
  int hosts = 0;
  // Such tests run several at a time, and before the others, which run alone.
  bool mostly_waits = false;
  // Returns why the tests cannot run on this machine, or nothing.
  std::string (*obstacle)() = nullptr;
};

// Gives a place to the tests whose names match a pattern with wildcards.
struct Placement {
  Placement(const char* pattern, const Place& place);
};

}  // namespace transom::test
