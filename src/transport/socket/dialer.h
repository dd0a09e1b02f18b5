// Connects to a PE at whichever of its addresses answers with the job's secret.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "transport/socket/handshake.h"
#include "transport/socket/sockets.h"

namespace transom {

struct Answer {
  Verdict verdict;
  Descriptor socket;
  std::vector<Descriptor> descriptors;
};

// It never blocks, so the caller can serve the peer's own call meanwhile.
class Dialer {
 public:
  // `hello` gives the request and the two PEs. The addresses are tried in order, each a moment
  // after the one before, since a dead end may never answer.
  Dialer(const std::vector<SocketAddress>& addresses, const Secret& secret, const Hello& hello,
         Clock::duration timeout);

  // Before the first step. The time is then not up while a kernel that has taken the call still
  // answers: its process may be stopped.
  void be_patient() { patient_ = true; }

  // Throws, with what each address did, once none is left or the time is up.
  std::optional<Answer> step();

  // For a caller with nothing else to do.
  Answer wait();

  // Whether the caller itself could not open a socket, so that a failure is not the callee's.
  bool lacks_socket() const { return lacks_socket_; }

 private:
  struct Attempt {
    enum class Stage : uint8_t { idle, greeting, welcome, failed };

    SocketAddress address;
    Stage stage = Stage::idle;
    Clock::time_point start{};
    Clock::time_point retry{};
    std::string outcome = "no answer";
    Descriptor socket{};
    bool unreachable = false;  // at the last try, as it is during an outage
    size_t filled = 0;
    Greeting greeting{};
    Hello hello{};
    Welcome welcome{};
    std::vector<Descriptor> descriptors{};
  };

  // Returns whether the attempt has its verdict.
  bool advance(Attempt& attempt);
  void connect(Attempt& attempt);
  void introduce(Attempt& attempt);
  bool receive(Attempt& attempt, std::span<std::byte> record);
  void retry_or_give_up(Attempt& attempt, int error);
  static void give_up(Attempt& attempt, std::string outcome);

  Secret secret_;
  Hello hello_;
  Clock::duration timeout_;
  Clock::time_point deadline_ = Clock::now() + timeout_;
  bool lacks_socket_ = false;
  bool patient_ = false;
  std::vector<Attempt> attempts_;
};

}  // namespace transom
