// What differs between the programs that share these tests. Each links one on_*.cpp.
#pragma once

#include <string>
#include <vector>

#include "transport/setup.h"

namespace transom::test::platform {

// Called once, before any thread starts. Returns why the tests cannot run here, if they cannot.
std::string enter();

// Around each test.
void reset();
void expect_clean();

// The devices to name in the settings, if any. Having Transom choose among several loads hwloc's
// topology for each PE, which would take most of a test's time.
std::vector<std::string> device_names();

// The configurations for the contract, which holds on every transport.
std::vector<Variant> contract_variants();

// What connects the hosts of hosts.h. A real device does not see those.
Transports between_hosts();

// The rest is for verbs only.

// Those among which PE 1's heap is reached by rendezvous with leases.
std::vector<Variant> rendezvous_variants();

// One for each kind of lease that the device has.
std::vector<Variant> lease_variants();

// What the device itself says of on-demand paging. Some versions of Soft-RoCE claim it and put the
// bytes in the wrong place.
enum class Paging : uint8_t { absent, doubtful, present };
Paging paging();

// Soft-RoCE checks a window's key and rights, but holds an access only to the parent's range.
bool checks_range_of_windows();

// Holds this process to a memlock limit, for good.
void limit_locked_memory(size_t limit);

}  // namespace transom::test::platform

namespace transom::test {

// Moves the process to a network of its own with only loopback, where the system allows that.
bool enter_private_network();

}  // namespace transom::test
