#include "base/ip_address.h"

#include <arpa/inet.h>

#include <cstring>

#include "base/bytes.h"
#include "base/words.h"

namespace transom {

IpAddress IpAddress::from_v4(in_addr address) {
  IpAddress mapped;
  mapped.bytes[v4_start - 2] = mapped.bytes[v4_start - 1] = 0xff;
  std::memcpy(&mapped.bytes[v4_start], &address, sizeof address);
  return mapped;
}

in_addr IpAddress::v4() const { return load_unaligned<in_addr>(&bytes[v4_start]); }

bool IpAddress::is_v4() const { return *this == from_v4(v4()); }

bool IpAddress::is_link_local() const { return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80; }

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_start : 0], text.data(), text.size());
  return text.data();
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  std::string host(text.substr(0, slash));
  const bool version_4 = host.find(':') == std::string::npos;
  if (version_4) host.insert(0, "::ffff:");
  IpAddress address;
  if (inet_pton(AF_INET6, host.c_str(), address.bytes.data()) != 1) return std::nullopt;
  constexpr unsigned bits = 128;
  if (slash == std::string_view::npos) return Subnet{address, bits};
  const unsigned fixed = version_4 ? 8 * IpAddress::v4_start : 0;
  const std::optional<unsigned> prefix = number_between(text.substr(slash + 1), 0, bits - fixed);
  if (!prefix) return std::nullopt;
  return Subnet{address, fixed + *prefix};
}

bool Subnet::holds(const IpAddress& other) const {
  for (unsigned bit = 0; bit < prefix; ++bit) {
    if (((address.bytes[bit / 8] ^ other.bytes[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

}  // namespace transom
