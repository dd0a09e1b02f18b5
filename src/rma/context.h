// A stream of one-sided operations, with its own ordering and completion. It serves the mapped
// route itself, and gives the rest to an Endpoint for each peer. PEs are the world's and addresses
// are valid: callers check both. A failure throws, unless the context returns errors.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/blocks.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/mode.h"
#include "base/owned.h"
#include "progress/task.h"
#include "rma/burst_detector.h"
#include "rma/open_batches.h"
#include "rma/operation.h"

namespace transom {

class Batch;
class Endpoint;
class EndpointTable;
class GpuMemory;
class GpuResources;
class GpuRoute;
class HeldOperations;
class HostMap;
class IpcClient;
class Membership;
class PrivateGlobals;
class Registry;
class Request;
class WeakOrdering;
struct LazyWorker;
struct EndpointServices;

struct ContextError {
  int pe;
  bool pe_failed;  // otherwise only the transfer did
};

class Context final : Task, Immovable {
 public:
  struct Resources {
    const HostMap& host_map;
    const SymmetricMemory& memory;
    const PrivateGlobals& private_globals;
    GpuMemory& gpus;
    GpuResources& gpu_resources;
    IpcClient& ipc;
    Registry& registry;
    Membership& membership;
    const EndpointServices& services;
  };

  // A context that is not `shared` serves one thread at a time.
  Context(const Resources& resources, ContextUser user, bool shared);
  // Completes what is outstanding, but cannot report a failure: call quiet() for that.
  ~Context();

  // With a `request`, a call returns without waiting for a peer, and the caller must advance the
  // request while that is pending. A transfer that involves_gpu() blocks all the same.
  bool involves_gpu(Address remote, const void* local) const;
  void put(Address to, const void* from, size_t size, int pe, Mode mode,
           Request* request = nullptr) {
    move(Move::of_put(to, from, pe), size, mode, Urgency::soon, request);
  }
  void get(void* to, Address from, size_t size, int pe, Mode mode, Request* request = nullptr) {
    move(Move::of_get(to, from, pe), size, mode, Urgency::soon, request);
  }

  // Blocks, and waits once for all of them.
  void move_blocks(const Move& move, const Blocks& blocks, Request* request = nullptr);

  // The old value goes to `old` unless that is null; then nothing is waited for.
  void atomic(Address word, const Atomic& atomic, void* old, int pe, Mode mode);

  // An atomic that leaves at once, and that no quiet waits for: `pe` is sure to wait for it.
  void notify(Address word, const Atomic& atomic, int pe);

  // The signal lands after the data. `size` may be 0.
  void put_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                  Mode mode);

  // Sends items to a queue of `pe`'s, or with none a credit. They must stay until that PE has them.
  void send_items(uint64_t tag, std::span<std::byte> items, int pe);

  // Before the first operation: lets the program's thread append to batches by itself. The result
  // has an entry for each of `ranks`. It is empty if this context cannot allow that.
  OpenBatches allow_appends(int ranks, std::function<int(int pe)> rank_of);
  // After an append that has returned false.
  void continue_batch(int pe);

  // Acquire: pairs with flush(), so a thread that finds nothing to wait for sees its results.
  bool busy() const { return busy_.load(std::memory_order_acquire); }

  // Waits until sources are free and results are there, but not for puts to arrive.
  void finish(Request* request = nullptr) {
    if (busy()) flush(CompletionLevel::local, every_pe, request);
  }

  void fence() {
    release_fence();  // orders mapped stores for the acquire load of a wait
    if (busy()) [[unlikely]] {
      fence_busy();
    }
  }

  static constexpr int every_pe = -1;

  void quiet() { quiet(every_pe); }
  void quiet(int pe, Request* request = nullptr) {
    full_fence();  // mapped stores precede later loads: pairs with the peer's own quiet
    if (busy()) [[unlikely]] {
      quiet_busy(pe, request);
    }
  }

  // A quiet, except that earlier puts and atomics to `pe` are only fenced.
  void quiet_except(int pe);

  // In a session even a lone operation that travels in a batch waits for others.
  void start_session() { in_session_.store(true, std::memory_order_relaxed); }
  void stop_session();

  const GpuMemory& gpus() const { return resources_.gpus; }
  GpuResources& gpu_resources() const { return resources_.gpu_resources; }

  bool shared() const { return shared_; }

  // Before the first operation, on a shared context. The program's operations then go to held(),
  // which is otherwise null.
  void hold_operations(WeakOrdering& ordering);
  HeldOperations* held() const { return held_.get(); }

  // Before the first operation: one that fails leaves an error, with its buffers safe.
  void return_errors() { returns_errors_ = true; }
  bool returns_errors() const { return returns_errors_; }
  // The first since the last call.
  std::optional<ContextError> take_error();

 private:
  friend class GpuRoute;
  friend class HeldOperations;
  friend class Request;
  class Guard;

  // These take the guard themselves, and wait without it.
  void move(const Move& move, size_t size, Mode mode, Urgency urgency, Request* request = nullptr);
  void send(const Move& move, size_t size, Mode mode, Urgency urgency, Request* request = nullptr);
  void send_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                   Mode mode);
  void update(Address word, const Atomic& atomic, void* old, int pe, bool urgent, Mode mode);
  void start_operations(int pe, std::span<RemoteOperation> operations, Request* request);
  void send_blocks(const Move& move, const Blocks& blocks, Request* request);
  void await(int pe, CompletionLevel level);
  void wait(Request& request);
  template <class Done, class Describe>
  void wait(Done&& done, Describe&& describe);
  template <class Question>
  auto ask(int pe, Question&& question);
  RemoteRange range_at(Address address, size_t size, int pe);
  bool nic_executes(Address word, const Atomic& atomic, int pe);
  void fence_busy();
  void fence_endpoints();
  void quiet_busy(int pe, Request* request);
  void flush(CompletionLevel level, int pe, Request* request = nullptr);
  void update_busy(uint64_t gpu_copies_done);
  template <class Work>
  void attempt(int pe, Request* request, Work&& work);
  void record_error(int pe);
  bool is_on_gpu(const void* local) const;
  GpuRoute& gpu_route();
  void note_gpu_copy();
  void attempt_on_gpu(const std::function<void()>& work);

  // These need the guard.
  void add_to_lists(Endpoint& endpoint);
  void remove_from_lists(Endpoint& endpoint);
  void note_error(const Endpoint& endpoint);
  std::optional<BurstVerdict> choose_urgency(Endpoint& target,
                                             std::span<RemoteOperation> operations);
  void hold_batch(Endpoint& target, int pe, Urgency urgency);
  void release_batches();
  void review_batches();
  bool advance_endpoints();
  void become_task();
  void stop_being_task();

  Status advance() noexcept override;
  std::string describe() const override;
  bool put_to_neighbour(Address to, const void* from, size_t size, int pe) const;

  std::atomic<bool> busy_ = false;  // a quiet has something to wait for
  bool shared_;
  bool returns_errors_ = false;
  std::atomic<bool> in_session_ = false;
  Resources resources_;

  // Operations that are still unsent when a call returns make the context a task, which other
  // threads advance. Only while it is one, or is shared, does its own thread take the mutex.
  std::mutex mutex_;
  bool needs_mutex_ = shared_;
  bool is_task_ = false;

  std::unique_ptr<LazyWorker> worker_;
  std::unique_ptr<EndpointTable> endpoints_;
  std::vector<Endpoint*> need_quiet_;    // those that a quiet must flush
  std::vector<Endpoint*> unfenced_;      // those used since the last fence
  std::vector<Endpoint*> unsent_;        // those with a queue or a batch
  std::unique_ptr<GpuRoute> gpu_route_;  // on first use
  uint64_t gpu_copies_ = 0;              // nonblocking ones that have been started
  uint64_t gpu_copies_done_ = 0;
  std::optional<ContextError> error_;
  std::unique_ptr<HeldOperations> held_;

  BurstDetector bursts_;
  std::thread::id holder_;                        // whose operation was held last
  std::optional<Clock::time_point> watch_until_;  // of batches that were interrupted
};

}  // namespace transom
