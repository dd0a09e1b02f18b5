// IP addresses and subnets of both families.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace transom {

// IPv4 addresses are held in their IPv6 form, ::ffff:a.b.c.d, as RoCE holds them.
struct IpAddress {
  static constexpr size_t v4_start = 12;

  std::array<uint8_t, 16> bytes{};

  static IpAddress from_v4(in_addr address);
  in_addr v4() const;

  bool is_v4() const;
  bool is_link_local() const;
  std::string text() const;
  bool operator==(const IpAddress&) const = default;
};

struct Subnet {
  IpAddress address;
  unsigned prefix;  // in bits of the IPv6 form

  // "10.1.0.0/16", or an address alone.
  static std::optional<Subnet> parse(std::string_view text);

  bool holds(const IpAddress& other) const;
};

}  // namespace transom
