#include "transport/socket/dialer.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/random.h"
#include "base/signals.h"

namespace transom {

using namespace std::chrono_literals;

constexpr auto head_start = 250ms;
constexpr auto retry_pause = 20ms;

Dialer::Dialer(const std::vector<SocketAddress>& addresses, const Secret& secret,
               const Hello& hello, Clock::duration timeout)
    : secret_(secret), hello_(hello), timeout_(timeout) {
  for (const SocketAddress& address : addresses) attempts_.push_back({.address = address});
}

std::optional<Answer> Dialer::step() {
  const CancellationBlocked uncancelled;
  // Before the last look, so that a caller that was itself held up does not blame the peer.
  const auto now = Clock::now();
  const bool any_left = std::any_of(attempts_.begin(), attempts_.end(), [](const auto& one) {
    return one.stage != Attempt::Stage::failed;
  });
  // While one Hello is out the others wait: a second could only make a second connection.
  const auto introduced = std::find_if(attempts_.begin(), attempts_.end(), [](const auto& one) {
    return one.stage == Attempt::Stage::welcome;
  });
  const auto first = introduced == attempts_.end() ? attempts_.begin() : introduced;
  for (Attempt& attempt : std::span(first, attempts_.end())) {
    if (attempt.start == Clock::time_point{}) attempt.start = now;
    if (advance(attempt)) {
      return Answer{attempt.welcome.verdict, std::move(attempt.socket),
                    std::move(attempt.descriptors)};
    }
    if (attempt.stage == Attempt::Stage::failed) continue;
    if (attempt.unreachable && attempt.stage != Attempt::Stage::welcome) continue;
    if (attempt.stage == Attempt::Stage::welcome || now - attempt.start < head_start) break;
  }
  const auto taken = [](const Attempt& one) {
    return is_connected(one.socket) || (one.stage == Attempt::Stage::idle && !one.unreachable);
  };
  if (any_left && (now < deadline_ || (patient_ && std::ranges::any_of(attempts_, taken)))) {
    return std::nullopt;
  }
  std::string outcomes;
  for (const Attempt& attempt : attempts_) {
    add_item(outcomes, "; ", attempt.address.text(), ": ", attempt.outcome);
  }
  throw Error(outcomes);
}

Answer Dialer::wait() {
  for (;;) {
    if (auto answer = step()) return std::move(*answer);
    std::vector<pollfd> sockets;
    for (const Attempt& attempt : attempts_) sockets.push_back({attempt.socket.get(), POLLIN, 0});
    poll(sockets.data(), sockets.size(), retry_pause.count());
  }
}

bool Dialer::advance(Attempt& attempt) {
  using Stage = Attempt::Stage;
  // The kernel repeats a call ever more rarely, and could miss the end of an outage.
  const bool stale = patient_ && attempt.stage == Stage::greeting &&
                     Clock::now() >= attempt.retry && !is_connected(attempt.socket);
  if (stale || (attempt.stage == Stage::idle && Clock::now() >= attempt.retry)) connect(attempt);
  if (attempt.stage == Stage::greeting && receive(attempt, writable_bytes_of(attempt.greeting))) {
    introduce(attempt);
  }
  // The kernel sends no probes while the Hello is unacknowledged, and would repeat it for minutes.
  // It repeats it at doubling intervals, so after an outage the next try may be as long in coming.
  if (attempt.stage == Stage::welcome) {
    const TcpStatus status = tcp_status(attempt.socket.get());
    if (status.unanswered && status.silence > 2 * timeout_) retry_or_give_up(attempt, ETIMEDOUT);
  }
  if (attempt.stage != Stage::welcome || !receive(attempt, writable_bytes_of(attempt.welcome))) {
    return false;
  }
  if (attempt.welcome.proof == proof_of(secret_, attempt.hello, attempt.welcome.verdict)) {
    return true;
  }
  give_up(attempt, "answered by a process that is not of this job");
  return false;
}

void Dialer::connect(Attempt& attempt) {
  attempt.socket = open_socket(attempt.address.family());
  if (!attempt.socket) {
    lacks_socket_ |= errno != EAFNOSUPPORT;  // a host without IPv6 lacks nothing
    return retry_or_give_up(attempt, errno);
  }
  // Only the probes tell a stopped process from a host that fell silent after it took the call.
  if (patient_ && attempt.address.family() != AF_UNIX) {
    tune_tcp(attempt.socket, std::chrono::ceil<std::chrono::seconds>(timeout_).count());
  }
  if (::connect(attempt.socket.get(), attempt.address.get(), attempt.address.size()) != 0 &&
      errno != EINPROGRESS) {
    return retry_or_give_up(attempt, errno);
  }
  attempt.stage = Attempt::Stage::greeting;
  attempt.retry = Clock::now() + 1s;
}

void Dialer::introduce(Attempt& attempt) {
  if (attempt.greeting.magic != protocol_magic || attempt.greeting.version != protocol_version) {
    return give_up(attempt, "answered by another program, or another version of Transom");
  }
  attempt.hello = hello_;
  attempt.hello.nonce = random_word();
  attempt.hello.proof = proof_of(secret_, attempt.greeting, attempt.hello);
  if (!send_record(attempt.socket, bytes_of(attempt.hello)))
    return retry_or_give_up(attempt, errno);
  attempt.stage = Attempt::Stage::welcome;
}

bool Dialer::receive(Attempt& attempt, std::span<std::byte> record) {
  const Arrival arrival =
      receive_record(attempt.socket, record, attempt.filled, &attempt.descriptors);
  if (arrival == Arrival::closed) retry_or_give_up(attempt, errno);
  if (arrival != Arrival::partial) attempt.filled = 0;
  return arrival == Arrival::whole;
}

// A listener that is flooded has a full backlog, or drops its oldest callers: try it again.
void Dialer::retry_or_give_up(Attempt& attempt, int error) {
  give_up(attempt, concat(Errno{error}));
  attempt.unreachable = patient_ && (error == EHOSTUNREACH || error == ENETUNREACH);
  if (!attempt.unreachable && error != EAGAIN && error != ECONNRESET && error != EPIPE) return;
  // The other host has answered, however long this process was stopped before.
  if (patient_ && !attempt.unreachable) deadline_ = Clock::now() + timeout_;
  attempt.stage = Attempt::Stage::idle;
  attempt.retry = Clock::now() + retry_pause;
}

void Dialer::give_up(Attempt& attempt, std::string outcome) {
  attempt.stage = Attempt::Stage::failed;
  attempt.outcome = std::move(outcome);
  attempt.socket = {};
  attempt.descriptors.clear();
}

}  // namespace transom
