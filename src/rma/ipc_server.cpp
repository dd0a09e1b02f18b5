#include "rma/ipc_server.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "progress/driver_thread.h"
#include "transport/socket/sockets.h"

namespace transom {

IpcServer::IpcServer(Gpu& gpu, const SymmetricMemory& memory)
    : gpu_(gpu),
      memory_(memory),
      stream_(gpu.open_stream()),
      wake_(open_descriptor([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })) {
  if (!wake_) fail("cannot make an eventfd: ", Errno{errno}, "; raise ulimit -n");
  thread_ = start_service_thread("transom-ipc", [this] { run(); });
}

IpcServer::~IpcServer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(wake_.get(), 1);
  thread_.join();
}

void IpcServer::serve(Descriptor socket) {
  if (!socket) return;
  const std::lock_guard lock(mutex_);
  newcomers_.push_back({std::move(socket)});
  eventfd_write(wake_.get(), 1);
}

void IpcServer::run() {
  std::list<Client> clients;
  std::vector<pollfd> watched;
  for (;;) {
    watched.assign(1, {wake_.get(), POLLIN, 0});
    for (const Client& client : clients) watched.push_back({client.socket.get(), POLLIN, 0});
    poll(watched.data(), watched.size(), -1);
    size_t index = 0;
    clients.remove_if([&](Client& each) { return watched[++index].revents != 0 && !answer(each); });
    if (eventfd_t unused = 0;
        watched.front().revents == 0 || eventfd_read(wake_.get(), &unused) != 0) {
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    clients.splice(clients.end(), newcomers_);
  }
}

// Returns false once the client has gone.
bool IpcServer::answer(Client& client) {
  const Arrival arrival =
      receive_record(client.socket, writable_bytes_of(client.request), client.received);
  if (arrival != Arrival::whole) return arrival == Arrival::partial;
  client.received = 0;
  IpcReply reply;
  try {
    execute(client);
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(reply.error.data(), reply.error.size() - 1);
  }
  return send_record(client.socket, bytes_of(reply));
}

void IpcServer::execute(Client& client) {
  const IpcRequest& request = client.request;
  if (request.kind == IpcRequest::Kind::open) {
    client.buffer = gpu_.open_by_ipc(request.handle);
    return;
  }
  const bool puts = request.kind == IpcRequest::Kind::put;
  std::byte* place = memory_.resolve({SegmentId::gpu, request.offset}, request.size, puts);
  if (place == nullptr || !client.buffer || request.size > IpcRequest::buffer_size) {
    fail("the request for ", Bytes{request.size}, " is out of bounds");
  }
  std::byte* buffer = client.buffer->data();
  stream_->copy_and_wait(puts ? place : buffer, puts ? buffer : place, request.size);
}

}  // namespace transom
