#include "transport/socket/socket_channel.h"

#include <cerrno>

#include "base/error.h"
#include "base/signals.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

// A PE that ends in any other way says so first.
std::string explain(int error) {
  if (error == ECONNRESET || error == EPIPE) {
    return "it closed its connection without a word, so it has crashed or was killed";
  }
  return concat("its connection failed: ", Errno{error}, "; check its host and the network");
}

}  // namespace

SocketChannel::SocketChannel(SocketCommons& commons, Descriptor socket, bool carries_data)
    : commons_(commons),
      socket_(std::move(socket)),
      tcp_(SocketAddress(socket_).family() != AF_UNIX),
      carries_data_(carries_data) {
  if (tcp_) tune_tcp(socket_, commons.peer_timeout);
  watch_.emplace(commons.poller, socket_.get(), static_cast<Watcher&>(*this));
  commons_.counters.add(Counter::connections);
}

SocketChannel::~SocketChannel() { stop_reading(); }

size_t SocketChannel::send(std::span<const iovec> parts) {
  const CancellationBlocked uncancelled;
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(parts.data());
  message.msg_iovlen = parts.size();
  // The plain call spares the kernel a copy of the header and the vector.
  const ssize_t result =
      parts.size() == 1 ? ::send(socket_.get(), parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL)
                        : sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  if (result < 0 && errno == EFAULT) fail("a buffer of a transfer is not readable memory");
  if (result < 0 && errno != EAGAIN && errno != EINTR) fail(explain(errno));
  const size_t sent = result < 0 ? 0 : result;
  commons_.counters.add(Counter::socket_sends);
  if (tcp_ && carries_data_) commons_.counters.add(Counter::tcp_bytes, sent);
  size_t offered = 0;
  for (const iovec& part : parts) offered += part.iov_len;
  full_ = sent < offered;
  if (watch_) watch_->want_writable(full_);
  return sent;
}

void SocketChannel::cut() noexcept {
  stop_reading();
  shutdown(socket_.get(), SHUT_RDWR);
}

std::chrono::milliseconds SocketChannel::silence() const {
  return tcp_ ? tcp_silence(socket_) : std::chrono::milliseconds{};
}

bool SocketChannel::poll() {
  if (full_) return commons_.poller.poll();
  return read();
}

bool SocketChannel::read() {
  const CancellationBlocked uncancelled;
  // For less, one call that also takes the frames behind it is worth the copy.
  constexpr size_t worth_landing = 4 * KiB;
  const std::span<std::byte> landing = receiver().landing();
  const bool direct = landing.size() >= worth_landing;
  const std::span<std::byte> into = direct ? landing : std::span(commons_.buffer);
  const ssize_t count = recv(socket_.get(), into.data(), into.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0) {
    const std::string cause = explain(count == 0 ? ECONNRESET : errno);
    stop_reading();
    receiver().closed(cause);
    return true;
  }
  if (carries_data_) commons_.latest = this;
  if (direct) {
    receiver().landed(count);
  } else {
    receiver().receive(into.first(count));
  }
  return true;
}

void SocketChannel::ready(bool writable) {
  if (writable) receiver().writable();
  if (watch_) read();
}

void SocketChannel::stop_reading() noexcept {
  watch_.reset();
  if (commons_.latest == this) commons_.latest = nullptr;
}

}  // namespace transom
