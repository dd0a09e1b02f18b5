// The system calls for stream sockets, Unix and TCP alike. Every socket here is nonblocking.
#pragma once

#include <sys/socket.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/owned.h"
#include "transport/socket/interfaces.h"

namespace transom {

IpAddress ip_address_of(const sockaddr& address);

class SocketAddress {
 public:
  SocketAddress(const IpAddress& address, uint16_t port);

  // An abstract Unix socket: it leaves no file, and belongs to the network namespace.
  explicit SocketAddress(const std::string& name);

  // The local end of a socket.
  explicit SocketAddress(const Descriptor& socket);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return storage_.ss_family; }
  uint16_t port() const;
  std::string text() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

// Empty, with errno set, if there is none to be had.
Descriptor open_socket(int family);

Descriptor listen_unix(const std::string& name);

// On `address`, or with none on every address of both families.
Descriptor listen_tcp(const std::optional<IpAddress>& address, PortRange ports);

// No delay for small sends. An idle connection is probed every few seconds, and fails once its host
// has been silent for somewhat more than `timeout` seconds.
void tune_tcp(const Descriptor& socket, unsigned timeout);

// No delay for small sends, and no probes.
void tune_idle_tcp(const Descriptor& socket);

// The other host's kernel answers for a process that is slow or stopped, even one that no longer
// reads. For a socket that is not TCP, all of this is zero.
struct TcpStatus {
  bool established = false;
  bool unanswered = false;   // data or a probe has been sent in vain
  bool backing_off = false;  // it sends ever more rarely, as it does to a reader that is stopped
  unsigned retransmits = 0;  // of the oldest data
  std::chrono::milliseconds silence{};  // since anything arrived
};
TcpStatus tcp_status(int socket);

// Starts a TCP connection that carries nothing, and that the kernel probes at that interval.
Descriptor start_probe(const SocketAddress& address, std::chrono::seconds interval);

// Whether the other host has refused, reset or closed the connection.
bool was_closed_by_peer(const Descriptor& socket);

// Of the two ends of a TCP socket; all zero for any other.
IpAddress own_address(int socket);
IpAddress peer_address(int socket);

// Whether the interface with that address is up and has a carrier.
bool link_is_up(const IpAddress& own);

bool is_connected(const Descriptor& socket);

// Whether the other end of a Unix socket runs as our user.
bool same_user(const Descriptor& socket);

// The process at that end, or 0 if it is outside our process namespace.
pid_t process_of_peer(const Descriptor& socket);

inline constexpr size_t max_passed_descriptors = 16;

// For a record so small that a new socket takes it whole. Returns whether it did.
bool send_record(const Descriptor& socket, std::span<const std::byte> record,
                 std::span<const int> descriptors = {});

enum class Arrival : uint8_t { partial, whole, closed };

// Reads on, and never past the record's end. `filled` counts what is there. Descriptors that come
// with it go to `descriptors`, or are dropped where that is null. On `closed`, errno says why.
Arrival receive_record(const Descriptor& socket, std::span<std::byte> record, size_t& filled,
                       std::vector<Descriptor>* descriptors = nullptr);

}  // namespace transom
