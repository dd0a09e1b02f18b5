// open_bootstrap() without MPI, for PEs that tests/support/launch started, or for one on its own.
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "base/error.h"
#include "bootstrap/alone.h"
#include "support/launch_protocol.h"

namespace transom {
namespace {

using Kind = launch::Request::Kind;

std::optional<int> variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional(std::stoi(text));
}

class LaunchedBootstrap final : public Bootstrap {
 public:
  LaunchedBootstrap() { request(Kind::open); }

  void finalized() override { request(Kind::close); }
  void restarted() override { request(Kind::open); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void merge(std::span<std::byte> bytes) override {
    if (!request(Kind::merge, std::ssize(bytes)) || !launch::send_all(socket_, bytes) ||
        !launch::receive_all(socket_, bytes)) {
      throw Error("the launcher is gone");
    }
  }

  [[noreturn]] void abort(int status) override {
    request(Kind::abort, status);
    _exit(status);
  }

 private:
  // A forked child shares the socket, but is no PE.
  bool request(Kind kind, int64_t value = 0) const {
    return getpid() == process_ &&
           launch::send_all(socket_, bytes_of(launch::Request{kind, value}));
  }

  pid_t process_ = getpid();
  int rank_ = variable(launch::rank_variable).value();
  int size_ = variable(launch::size_variable).value();
  int socket_ = variable(launch::socket_variable).value();
};

}  // namespace

std::unique_ptr<Bootstrap> open_bootstrap() {
  if (!variable(launch::socket_variable)) return std::make_unique<Alone>();
  return std::make_unique<LaunchedBootstrap>();
}

}  // namespace transom
