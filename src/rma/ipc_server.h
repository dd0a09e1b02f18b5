// The target's end of the IPC route, for neighbours that cannot map this PE's GPU heap. Each shares
// a buffer on its own GPU, and a thread here copies between that buffer and the heap when asked.
#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "cuda/gpu.h"
#include "memory/segment.h"

namespace transom {

// A Unix socket carries these, one request and its reply at a time.
struct IpcRequest {
  static constexpr size_t buffer_size = 16 * MiB;

  enum class Kind : uint64_t { open, put, get };

  Kind kind;
  uint64_t offset = 0;  // in the heap
  uint64_t size = 0;
  IpcBuffer::Handle handle{};
};

struct IpcReply {
  std::array<char, 200> error{};  // empty after a success
};

class IpcServer : Immovable {
 public:
  IpcServer(Gpu& gpu, const SymmetricMemory& memory);
  ~IpcServer();

  // Any thread may hand it a neighbour's socket.
  void serve(Descriptor socket);

 private:
  // The neighbour frees its buffer once the socket has closed, so the buffer is closed first.
  struct Client {
    Descriptor socket;
    std::unique_ptr<IpcBuffer> buffer{};
    IpcRequest request{};
    size_t received = 0;
  };

  void run();
  bool answer(Client& client);
  void execute(Client& client);

  Gpu& gpu_;
  const SymmetricMemory& memory_;
  std::unique_ptr<CopyStream> stream_;
  Descriptor wake_;
  std::mutex mutex_;  // over these two
  std::list<Client> newcomers_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace transom
