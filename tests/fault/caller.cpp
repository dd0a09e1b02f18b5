#include "fault/caller.h"

#include <fcntl.h>
#include <netinet/in.h>

#include <cerrno>
#include <filesystem>

#include "base/error.h"

namespace transom::test {

std::vector<SocketAddress> own_listeners() {
  const IpAddress loopback{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1}};
  std::vector<SocketAddress> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    int listens = 0;
    socklen_t size = sizeof listens;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0)
      continue;
    const SocketAddress address(Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    if (address.family() == AF_UNIX) {
      found.push_back(address);
      continue;
    }
    const IpAddress bound = ip_address_of(*address.get());
    const bool v6_loopback = !bound.is_v4() && bound.text() == "::1";
    found.emplace_back(v6_loopback ? bound : loopback, address.port());
  }
  return found;
}

Caller::Caller(const SocketAddress& address)
    : socket_(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (connect(socket_.get(), address.get(), address.size()) != 0) {
    fail("cannot connect to ", address.text(), ": ", Errno{errno});
  }
}

Greeting Caller::greeting() const {
  Greeting greeting;
  if (recv(socket_.get(), &greeting, sizeof greeting, MSG_WAITALL) != sizeof greeting) {
    fail("there was no greeting");
  }
  return greeting;
}

void Caller::send(std::span<const std::byte> bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Hello Caller::introduce(Hello hello, const Secret& secret) const {
  hello.proof = proof_of(secret, greeting(), hello);
  send(bytes_of(hello));
  return hello;
}

Caller::Remains Caller::drain() const {
  std::vector<std::byte> bytes(MiB);
  std::vector<Descriptor> descriptors;
  size_t filled = 0;
  while (receive_record(socket_, bytes, filled, &descriptors) == Arrival::partial) {
  }
  return {filled, descriptors.size()};
}

}  // namespace transom::test
