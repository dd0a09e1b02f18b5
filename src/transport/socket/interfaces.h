// This host's IP addresses, and the order in which to try another host's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/ip_address.h"
#include "base/settings.h"

namespace transom {

struct Interface {
  std::string name;
  IpAddress address;
  unsigned prefix = 0;  // in bits of the IPv6 form
  bool loopback = false;
  bool physical = false;
  unsigned speed = 0;  // Mbit/s, where known

  bool reaches(const IpAddress& other) const { return Subnet{address, prefix}.holds(other); }
};

// One entry for each address of each interface that is up, in this network namespace.
std::vector<Interface> local_interfaces();

// The interfaces that TCP may use, best first, as selected by TRANSOM_TCP_INTERFACES. Loopback is
// used, and preferred, only for a job on one host. Throws if there are none.
std::vector<Interface> tcp_interfaces(const Settings& settings, bool one_host);

// Another host's addresses in the order to try them: those on our subnets first. An address that
// this host has too, such as a container bridge's, comes last because it leads back here.
std::vector<IpAddress> order_candidates(std::span<const IpAddress> theirs,
                                        std::span<const Interface> ours);

std::string describe_interfaces(const Settings& settings);

}  // namespace transom
