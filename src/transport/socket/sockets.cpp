#include "transport/socket/sockets.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace transom {
namespace {

struct alignas(cmsghdr) DescriptorSpace {
  std::array<std::byte, CMSG_SPACE(max_passed_descriptors * sizeof(int))> bytes{};
};

void set_option(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

// Empty, with errno set, on failure.
Descriptor listen_on(const SocketAddress& address) {
  Descriptor socket = open_socket(address.family());
  if (!socket) return socket;
  if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // The connections of the job before may still hold a port of the user's range.
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(socket.get(), address.get(), address.size()) == 0 &&
      listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  const int cause = errno;
  socket = {};
  errno = cause;
  return socket;
}

ucred credentials_of_peer(const Descriptor& socket) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = 0};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool is_ip(const sockaddr* address) {
  return address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

IpAddress address_by(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  return ask(socket, address, &size) == 0 && is_ip(address) ? ip_address_of(*address) : IpAddress{};
}

IpAddress any_address() {
  if (open_socket(AF_INET6)) return {};
  return IpAddress::from_v4({INADDR_ANY});
}

}  // namespace

IpAddress ip_address_of(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return IpAddress::from_v4(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  }
  return load_unaligned<IpAddress>(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

SocketAddress::SocketAddress(const IpAddress& address, uint16_t port) {
  if (address.is_v4()) {
    const sockaddr_in v4{AF_INET, htons(port), address.v4(), {}};
    std::memcpy(&storage_, &v4, size_ = sizeof v4);
  } else {
    sockaddr_in6 v6{AF_INET6, htons(port), 0, {}, 0};
    std::memcpy(&v6.sin6_addr, &address.bytes, sizeof v6.sin6_addr);
    std::memcpy(&storage_, &v6, size_ = sizeof v6);
  }
}

SocketAddress::SocketAddress(const std::string& name) {
  sockaddr_un local{AF_UNIX, {}};
  const size_t length = name.copy(&local.sun_path[1], sizeof local.sun_path - 1);
  std::memcpy(&storage_, &local, size_ = offsetof(sockaddr_un, sun_path) + 1 + length);
}

SocketAddress::SocketAddress(const Descriptor& socket) {
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage_), &size_);
}

uint16_t SocketAddress::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  return ntohs(load_unaligned<sockaddr_in>(&storage_).sin_port);
}

std::string SocketAddress::text() const {
  if (family() == AF_UNIX) return "its Unix socket";
  return concat(ip_address_of(*get()).text(), " port ", port());
}

Descriptor open_socket(int family) {
  return open_descriptor(
      [&] { return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

Descriptor listen_unix(const std::string& name) {
  Descriptor socket = listen_on(SocketAddress(name));
  if (!socket) fail("cannot listen on a Unix socket: ", Errno{errno}, "; check ulimit -n");
  return socket;
}

Descriptor listen_tcp(const std::optional<IpAddress>& address, PortRange ports) {
  const IpAddress where = address ? *address : any_address();
  for (unsigned port = ports.first; port <= ports.last; ++port) {
    if (Descriptor socket = listen_on({where, static_cast<uint16_t>(port)})) return socket;
  }
  const Errno cause{errno};
  if (ports.first == 0) fail("cannot listen on TCP: ", cause, "; check ulimit -n");
  fail("cannot listen on any TCP port from ", ports.first, " to ", ports.last, ": ", cause,
       "; give TRANSOM_TCP_PORTS a free port for each PE of the host");
}

void tune_tcp(const Descriptor& socket, unsigned timeout) {
  // The protocol coalesces for itself, and knows when a reply is awaited.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // The peer's kernel answers the probes, so a PE that is slow or in a debugger is not lost.
  // The kernel allows 127 of them, and the failure detector needs a few seconds to come first.
  const int pause = static_cast<int>(std::clamp(std::max(timeout / 100, 3U), 1U, timeout / 6 + 1));
  const int probes = static_cast<int>(std::min((timeout + 4) / pause + 1, 127U));
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, pause);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, pause);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
}

void tune_idle_tcp(const Descriptor& socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 0);
}

// TCP_USER_TIMEOUT would not do: it also ends a connection whose reader is merely stopped.
TcpStatus tcp_status(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return {};
  return {.established = info.tcpi_state == TCP_ESTABLISHED,
          .unanswered = info.tcpi_retransmits != 0 || info.tcpi_probes != 0,
          .backing_off = info.tcpi_backoff != 0,
          .retransmits = info.tcpi_retransmits,
          .silence = std::chrono::milliseconds(
              std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv))};
}

Descriptor start_probe(const SocketAddress& address, std::chrono::seconds interval) {
  Descriptor socket = open_socket(address.family());
  if (!socket) return socket;
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) {
    set_option(socket, IPPROTO_TCP, option, static_cast<int>(interval.count()));
  }
  if (connect(socket.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS) return {};
  return socket;
}

bool was_closed_by_peer(const Descriptor& socket) {
  std::array<std::byte, 64> unused;
  ssize_t count = 0;
  while ((count = recv(socket.get(), unused.data(), unused.size(), 0)) > 0) continue;
  return count == 0 || errno == ECONNREFUSED || errno == ECONNRESET;
}

IpAddress peer_address(int socket) { return address_by(getpeername, socket); }

IpAddress own_address(int socket) { return address_by(getsockname, socket); }

bool link_is_up(const IpAddress& own) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return true;
  const Owned<ifaddrs, freeifaddrs> owner(first);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (is_ip(entry->ifa_addr) && ip_address_of(*entry->ifa_addr) == own) {
      return (entry->ifa_flags & IFF_RUNNING) != 0;
    }
  }
  return false;
}

bool is_connected(const Descriptor& socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

bool same_user(const Descriptor& socket) { return credentials_of_peer(socket).uid == geteuid(); }

pid_t process_of_peer(const Descriptor& socket) { return credentials_of_peer(socket).pid; }

bool send_record(const Descriptor& socket, std::span<const std::byte> record,
                 std::span<const int> descriptors) {
  iovec part{const_cast<std::byte*>(record.data()), record.size()};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  DescriptorSpace space;
  if (!descriptors.empty()) {
    message.msg_control = &space;
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(socket.get(), &message, MSG_NOSIGNAL) == std::ssize(record);
}

Arrival receive_record(const Descriptor& socket, std::span<std::byte> record, size_t& filled,
                       std::vector<Descriptor>* descriptors) {
  iovec part{&record[filled], record.size() - filled};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  DescriptorSpace space;
  if (descriptors != nullptr) {
    message.msg_control = &space;
    message.msg_controllen = sizeof space;
  }
  const ssize_t count = recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return Arrival::partial;
  if (count == 0) errno = ECONNRESET;
  if (count <= 0) return Arrival::closed;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (descriptors != nullptr && header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      descriptors->emplace_back(load_unaligned<int>(CMSG_DATA(header) + at));
    }
  }
  filled += count;
  return filled == record.size() ? Arrival::whole : Arrival::partial;
}

}  // namespace transom
