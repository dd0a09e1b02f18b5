// The origin's end of the IPC route: a buffer on this PE's GPU, which neighbours' IpcServers copy
// from and into. So data goes between two GPUs directly, although neither maps the other's heap.
#pragma once

#include <atomic>
#include <optional>

#include "base/pool.h"
#include "control/membership.h"
#include "progress/wait.h"
#include "rma/ipc_server.h"

namespace transom {

// Thread-safe, but only one thread at a time may connect.
class IpcClient : Immovable {
 public:
  IpcClient(int pes, Progress& progress, const Membership& membership)
      : pes_(pes), progress_(progress), membership_(membership) {}
  ~IpcClient();

  // `socket` leads to the IpcServer of `pe`. Throws if that cannot open this PE's buffer.
  void connect(Gpu& gpu, int pe, Descriptor socket);

  // Acquire: pairs with connect(), and publishes the buffer and the socket.
  bool reaches(int pe) const {
    return is_usable_.load(std::memory_order_acquire) &&
           links_[pe].is_open.load(std::memory_order_acquire);
  }

  // Waits until no other thread has the buffer.
  using Loan = Pool<std::unique_ptr<IpcBuffer>>::Loan;
  Loan borrow_buffer();

  // For the thread that has the buffer. Waits until `pe` has made the copy, and throws if that
  // fails. Returns false if a neighbour is lost; the other routes then tell why.
  bool ask(int pe, const IpcRequest& request);

 private:
  struct Link {
    Descriptor socket;
    std::atomic<bool> is_open = false;
  };

  std::optional<std::string> exchange(int pe, const IpcRequest& request);

  int pes_;
  Progress& progress_;
  const Membership& membership_;
  std::vector<Link> links_;  // by PE, from the first connect() on
  Pool<std::unique_ptr<IpcBuffer>> buffer_;
  std::atomic<bool> is_usable_ = false;
};

}  // namespace transom
