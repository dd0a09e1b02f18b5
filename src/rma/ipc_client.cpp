#include "rma/ipc_client.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "rma/gpu_resources.h"
#include "transport/socket/sockets.h"

namespace transom {

// A server answers the end of its socket by closing the buffer, and then the socket.
IpcClient::~IpcClient() {
  constexpr int patience_in_ms = 2000;
  for (const Link& link : links_) {
    if (link.socket) shutdown(link.socket.get(), SHUT_WR);
  }
  for (const Link& link : links_) {
    pollfd end{link.socket.get(), POLLRDHUP, 0};
    if (!link.socket || poll(&end, 1, patience_in_ms) == 1) continue;
    buffer_[0]->never_free();
    return;
  }
}

void IpcClient::connect(Gpu& gpu, int pe, Descriptor socket) {
  if (buffer_.size() == 0) {
    buffer_.add(gpu.allocate_for_ipc(IpcRequest::buffer_size));
    links_ = std::vector<Link>(static_cast<size_t>(pes_));
    is_usable_.store(true, std::memory_order_release);
  }
  links_[pe].socket = std::move(socket);
  const auto error = exchange(pe, {.kind = IpcRequest::Kind::open, .handle = buffer_[0]->handle()});
  if (!error) fail("PE ", pe, " has gone");
  if (!error->empty()) fail("PE ", pe, " ", *error);
  links_[pe].is_open.store(true, std::memory_order_release);
}

IpcClient::Loan IpcClient::borrow_buffer() { return borrow(buffer_, progress_); }

bool IpcClient::ask(int pe, const IpcRequest& request) {
  if (!reaches(pe)) return false;
  std::optional<std::string> error;
  FirstError interruption;
  interruption.attempt([&] { error = exchange(pe, request); });
  // A PE that has not replied may yet write into the buffer.
  if (!error) is_usable_ = false;
  interruption.rethrow();
  if (error && !error->empty()) fail("a copy of the GPU memory of PE ", pe, " failed: ", *error);
  return error.has_value();
}

// Returns the reply's error, or nothing if no reply comes.
std::optional<std::string> IpcClient::exchange(int pe, const IpcRequest& request) {
  const Descriptor& socket = links_[pe].socket;
  if (!send_record(socket, bytes_of(request))) return std::nullopt;
  IpcReply reply;
  size_t received = 0;
  Arrival arrival = Arrival::partial;
  wait_until(
      progress_,
      [&] {
        arrival = receive_record(socket, writable_bytes_of(reply), received);
        return arrival != Arrival::partial || membership_.has_failed(pe);
      },
      [&] { return concat("PE ", pe, " to copy GPU memory"); });
  if (arrival != Arrival::whole) return std::nullopt;
  reply.error.back() = '\0';
  return reply.error.data();
}

}  // namespace transom
