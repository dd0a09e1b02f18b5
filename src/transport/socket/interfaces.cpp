#include "transport/socket/interfaces.h"

#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <tuple>

#include "base/error.h"
#include "base/owned.h"
#include "base/words.h"
#include "topology/system_files.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

unsigned prefix_of(const sockaddr& mask) {
  const IpAddress address = ip_address_of(mask);
  const size_t first = mask.sa_family == AF_INET ? IpAddress::v4_start : 0;
  unsigned bits = first * 8;
  for (size_t i = first; i < address.bytes.size(); ++i) bits += std::popcount(address.bytes[i]);
  return bits;
}

// A bond, a VLAN or a bridge counts as hardware if an interface beneath it does.
bool has_hardware(const std::string& folder) {
  if (access((folder + "/device").c_str(), F_OK) == 0) return true;
  glob_t lower{};
  const Owned<glob_t, globfree> owner(&lower);
  return glob((folder + "/lower_*").c_str(), 0, nullptr, &lower) == 0 &&
         std::any_of(lower.gl_pathv, lower.gl_pathv + lower.gl_pathc, has_hardware);
}

Interface interface_of(const ifaddrs& entry) {
  const std::string folder = concat("/sys/class/net/", entry.ifa_name);
  return {.name = entry.ifa_name,
          .address = ip_address_of(*entry.ifa_addr),
          .prefix = prefix_of(*entry.ifa_netmask),
          .loopback = (entry.ifa_flags & IFF_LOOPBACK) != 0,
          .physical = has_hardware(folder),
          .speed = static_cast<unsigned>(leading_number(read_file(folder + "/speed")).value_or(0))};
}

// `wish` is a pattern for names, an address, or a subnet such as 10.1.0.0/16.
bool matches(const Interface& interface, const std::string& wish) {
  const std::optional<Subnet> subnet = Subnet::parse(wish);
  return subnet ? subnet->holds(interface.address) : matches_pattern(interface.name, wish);
}

std::string list(std::span<const Interface> interfaces) {
  std::string text;
  for (const Interface& interface : interfaces) {
    add_item(text, ", ", interface.name, " ", interface.address.text());
  }
  return text.empty() ? "none" : text;
}

}  // namespace

std::vector<Interface> local_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail("cannot list the network interfaces: ", Errno{errno});
  const Owned<ifaddrs, freeifaddrs> owner(first);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family == AF_INET || family == AF_INET6) interfaces.push_back(interface_of(*entry));
  }
  return interfaces;
}

std::vector<Interface> tcp_interfaces(const Settings& settings, bool one_host) {
  std::vector<Interface> all = local_interfaces();
  // A peer cannot use a link-local address without knowing which of its own interfaces to use.
  std::erase_if(all, [](const Interface& one) { return one.address.is_link_local(); });
  std::stable_sort(all.begin(), all.end(), [](const Interface& one, const Interface& other) {
    return std::tuple(one.loopback, one.physical, one.speed, one.address.is_v4()) >
           std::tuple(other.loopback, other.physical, other.speed, other.address.is_v4());
  });
  const auto& [wanted, excluded] = settings.tcp_interfaces;
  std::vector<Interface> chosen = wanted.empty() ? all : std::vector<Interface>{};
  for (const std::string& wish : wanted) {
    std::copy_if(all.begin(), all.end(), std::back_inserter(chosen),
                 [&](const Interface& one) { return matches(one, wish); });
  }
  for (const std::string& wish : excluded) {
    std::erase_if(chosen, [&](const Interface& one) { return matches(one, wish); });
  }
  if (!one_host) std::erase_if(chosen, [](const Interface& one) { return one.loopback; });
  if (chosen.empty()) {
    fail("TCP has no network interface", one_host ? "" : " that leads to other hosts",
         " (up on this host: ", list(all), "); ",
         settings.tcp_interfaces.empty() ? "bring one up"
                                         : "name one of those in TRANSOM_TCP_INTERFACES");
  }
  return chosen;
}

std::vector<IpAddress> order_candidates(std::span<const IpAddress> theirs,
                                        std::span<const Interface> ours) {
  const auto distance = [&](const IpAddress& address) {
    int nearest = 1;
    for (const Interface& interface : ours) {
      if (interface.address == address) return 2;
      if (interface.reaches(address)) nearest = 0;
    }
    return nearest;
  };
  std::vector<IpAddress> ordered(theirs.begin(), theirs.end());
  std::stable_sort(ordered.begin(), ordered.end(), [&](const auto& one, const auto& other) {
    return distance(one) < distance(other);
  });
  return ordered;
}

std::string describe_interfaces(const Settings& settings) {
  try {
    return concat(list(tcp_interfaces(settings, false)), "\n");
  } catch (const Error& error) {
    return concat(error.what(), "\n");
  }
}

}  // namespace transom
