#include "transport/socket/socket_transport.h"

#include <sys/socket.h>

#include "base/signals.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

// A PE that ends in any other way sends a control message first.
std::string explain(int error) {
  if (error == ECONNRESET || error == EPIPE) {
    return "it closed its connection without a word, so it has crashed or was killed";
  }
  return concat("its connection failed: ", Errno{error}, "; check its host and the network");
}

constexpr size_t buffer_size = 32 * KiB;

class SocketConnection;

struct SocketWorker final : Worker {
  SocketWorker(Poller& poller, Counters& counters, unsigned peer_timeout)
      : poller(poller), counters(counters), peer_timeout(peer_timeout) {}

  std::unique_ptr<Connection> open(Receiver& receiver, ConnectionOptions options) override;
  bool poll(PollMode mode) override;

  Poller& poller;
  Counters& counters;
  unsigned peer_timeout;  // seconds
  // The connection that last had data, which is the likeliest to have more.
  SocketConnection* latest = nullptr;
  unsigned busy_connections = 0;  // those that have carried data
  unsigned turn = 0;
  std::array<std::byte, buffer_size> buffer{};
};

class SocketConnection final : public Connection, Watcher {
 public:
  SocketConnection(SocketWorker& worker, Receiver& receiver, ConnectionOptions options)
      : worker_(worker),
        receiver_(receiver),
        socket_(std::move(options.socket)),
        tcp_(SocketAddress(socket_).family() != AF_UNIX) {
    if (tcp_) tune_tcp(socket_, worker.peer_timeout);
    watch_.emplace(worker.poller, socket_.get(), static_cast<Watcher&>(*this));
    worker.counters.add(Counter::connections);
  }
  ~SocketConnection() override {
    stop_reading();
    if (busy_) --worker_.busy_connections;
  }

  size_t send(std::span<const iovec> parts) override {
    const CancellationBlocked uncancelled;
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(parts.data());
    message.msg_iovlen = parts.size();
    // The plain call spares the kernel a copy of the header and the vector.
    const ssize_t result =
        parts.size() == 1 ? ::send(socket_.get(), parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL)
                          : sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
    if (result < 0 && errno == EFAULT) throw LocalError("its source is not readable memory");
    if (result < 0 && errno != EAGAIN && errno != EINTR) fail(explain(errno));
    const size_t sent = result < 0 ? 0 : result;
    worker_.counters.add(Counter::socket_sends);
    if (tcp_ && carries_data) worker_.counters.add(Counter::tcp_bytes, sent);
    note_traffic();
    size_t offered = 0;
    for (const iovec& part : parts) offered += part.iov_len;
    full_ = sent < offered;
    if (watch_) watch_->want_writable(full_);
    return sent;
  }

  void close(Closing /*closing*/) noexcept override {
    stop_reading();
    shutdown(socket_.get(), SHUT_RDWR);
  }

  // Does what the poller would have it do, without asking. Returns whether anything arrived.
  bool poll() { return full_ ? worker_.poller.poll() : read(); }

 private:
  bool read() {
    const CancellationBlocked uncancelled;
    // For less, the simpler call makes up for the copy.
    constexpr size_t worth_landing = 4 * KiB;
    const std::span<std::byte> landing = receiver_.landing();
    const size_t direct = landing.size() >= worth_landing ? landing.size() : 0;
    std::array<iovec, 2> parts{{{landing.data(), direct}, {worker_.buffer.data(), buffer_size}}};
    const ssize_t count = direct != 0 ? readv(socket_.get(), parts.data(), parts.size())
                                      : recv(socket_.get(), worker_.buffer.data(), buffer_size, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count <= 0) {
      const int error = count == 0 ? ECONNRESET : errno;
      stop_reading();
      if (error == EFAULT) {
        receiver_.closed("its destination is not writable memory", Fault::local);
      } else {
        receiver_.closed(explain(error), Fault::remote);
      }
      return true;
    }
    note_traffic();
    if (carries_data) worker_.latest = this;
    const size_t landed = std::min<size_t>(count, direct);
    if (landed != 0) receiver_.landed(landed);
    if (landed != static_cast<size_t>(count)) {
      receiver_.receive(std::span(worker_.buffer).first(count - landed));
    }
    return true;
  }

  void ready(bool writable) override {
    if (writable) receiver_.writable();
    if (watch_) read();
  }

  void note_traffic() {
    if (carries_data && !std::exchange(busy_, true)) ++worker_.busy_connections;
  }

  void stop_reading() noexcept {
    watch_.reset();
    if (worker_.latest == this) worker_.latest = nullptr;
  }

  SocketWorker& worker_;
  Receiver& receiver_;
  Descriptor socket_;
  std::optional<Watch> watch_;
  bool tcp_;
  bool busy_ = false;
  bool full_ = false;
};

std::unique_ptr<Connection> SocketWorker::open(Receiver& receiver, ConnectionOptions options) {
  return std::make_unique<SocketConnection>(*this, receiver, std::move(options));
}

// Asking the poller first would add a system call to every message's way. So a quick poll mostly
// reads the socket that spoke last; and where verbs carries the data, it seldom looks at any.
bool SocketWorker::poll(PollMode mode) {
  if (mode == PollMode::arm) return false;
  const unsigned period = busy_connections > 1 ? 2 : 32;
  if (mode == PollMode::thorough || ++turn % period == 0) return poller.poll();
  if (latest != nullptr) return latest->poll();
  return busy_connections > 0 && poller.poll();
}

class SocketTransport final : public Transport {
 public:
  SocketTransport(const Settings& settings, Counters& counters)
      : peer_timeout_(settings.peer_timeout), counters_(counters) {}

  std::unique_ptr<Worker> open_worker(const WorkerOptions& options) override {
    return std::make_unique<SocketWorker>(*options.poller, counters_, peer_timeout_);
  }

  std::shared_ptr<const MemoryRegion> register_memory(std::span<std::byte> /*range*/,
                                                      Access /*access*/, Paging /*paging*/,
                                                      const Descriptor* /*dma_buf*/) override {
    return nullptr;
  }

 private:
  unsigned peer_timeout_;
  Counters& counters_;
};

}  // namespace

std::unique_ptr<Transport> open_socket_transport(const Settings& settings, Counters& counters) {
  return std::make_unique<SocketTransport>(settings, counters);
}

}  // namespace transom
