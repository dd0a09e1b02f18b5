// A stream of one-sided operations, with its own ordering and completion. It picks each one's
// route. PEs are the world's and addresses are valid: callers check both. A failure throws,
// unless the context returns errors.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "base/atomic.h"
#include "base/blocks.h"
#include "base/cpu.h"
#include "base/mode.h"
#include "memory/segment.h"
#include "protocol/chore.h"
#include "route/node.h"

namespace transom {

class GpuRoute;
class Lane;
class Path;
struct Shortcut;

enum class SignalOp : uint8_t { set, add };

struct Signal {
  Address address;
  uint64_t value;
  SignalOp op;
  // For the runtime's own blocking calls: the target is sure to wait for it. So it leaves even in a
  // batch, follows no fence, and costs the next quiet no round trip.
  bool awaited = false;
};

// What a context has yet to see done on a path. A peer that dies later fails only that.
enum class Owed : uint8_t { nothing, results, writes };

// A put or a get, without its size.
struct Move {
  bool put;
  std::byte* local;
  Address remote;
  int pe;

  static Move of_put(Address to, const void* from, int pe) {
    return {true, static_cast<std::byte*>(const_cast<void*>(from)), to, pe};
  }
  static Move of_get(void* to, Address from, int pe) {
    return {false, static_cast<std::byte*>(to), from, pe};
  }

  Owed leaves(Mode mode) const {
    if (put) return Owed::writes;
    return mode == Mode::blocking ? Owed::nothing : Owed::results;
  }

  Move operator+(size_t bytes) const { return {put, local + bytes, remote + bytes, pe}; }
};

struct Mishap {
  int pe;
  bool pe_failed;  // otherwise only the transfer did
};

class Context final : Chore, Immovable {
 public:
  Context(Node::Parts& node, bool shared);
  // Completes what is outstanding, but cannot report a failure: call quiet() for that.
  ~Context();

  void put(Address to, const void* from, size_t size, int pe, Mode mode);
  void get(void* to, Address from, size_t size, int pe, Mode mode);

  // Whether open_shortcut() can ever give one.
  bool has_shortcuts() const;

  // Right after a put: a way for more small puts to that piece, or null. It lives as long as the
  // context, and is closed whenever they need more than a work request.
  Shortcut* open_shortcut(Address to, int pe);

  // Blocks, and waits once for all of them.
  void move_blocks(const Move& move, const Blocks& blocks);

  // The old value goes to `old` unless that is null; then nothing is waited for.
  void atomic(Address word, const Atomic& atomic, void* old, int pe, Mode mode);

  // The signal lands after the data, and outside a batch leaves at once. `size` may be 0.
  void put_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                  Mode mode);

  // Acquire: pairs with drain(), so a thread that finds nothing to wait for sees its results.
  bool busy() const { return busy_.load(std::memory_order_acquire); }

  // Waits until sources are free and results are there, but not for puts to arrive.
  void finish() {
    if (busy()) drain(Completion::local);
  }

  void fence() {
    release_fence();  // orders mapped stores for the acquire load of a wait
    if (busy()) [[unlikely]] {
      fence_paths();
    }
  }

  void quiet() {
    full_fence();  // mapped stores precede later loads: pairs with the peer's own quiet
    if (busy()) [[unlikely]] {
      drain(Completion::remote);
    }
  }

  void quiet(int pe);

  // While one lives, small operations are gathered and sent together. Batches nest, and any wait on
  // the context sends what was gathered. It belongs to one call of the program's.
  class Batch : Immovable {
   public:
    explicit Batch(Context& context);
    ~Batch();

   private:
    Context& context_;
  };

  // A batch that spans calls, so the service thread sends what was gathered within a millisecond.
  // Starting or stopping twice is as doing it once.
  void start_session();
  void stop_session();

  // Before the first operation: one that fails leaves a mishap, with its buffers safe.
  void return_errors() { returns_errors_ = true; }
  bool shared() const { return shared_; }
  bool returns_errors() const { return returns_errors_; }

  // The first since the last call.
  std::optional<Mishap> take_mishap();

 private:
  friend class GpuRoute;
  friend class Path;

  // Relaxed: a quiet that must cover this operation is ordered after it by the program.
  void set_busy() { busy_.store(true, std::memory_order_relaxed); }

  template <class Work>
  void attempt(int pe, Work&& work);
  template <class Work>
  void attempt_locked(int pe, FirstError& errors, Work&& work);
  void recover(int pe);
  void record(int pe);
  void send_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                   Mode mode);
  void start_batch();  // these two need the lock
  void stop_batch();
  bool put_to_neighbour(Address to, const void* from, size_t size, int pe) const;
  bool involves_gpu(Address remote, const void* local) const;
  void move_with_gpu(const Move& move, size_t size, Mode mode);
  GpuRoute& gpu_route();
  void finish_on_gpu(FirstError& errors);
  std::unique_lock<std::mutex> guard();
  Path& path(int pe);
  Path& use(int pe, Owed owed);
  void settle(Path& path, Completion completion, FirstError& errors);
  Lane& lane();
  void close_shortcuts();
  void fence_paths();
  void drain(Completion completion);
  void tick() noexcept override;
  void ring_doorbell();

  std::atomic<bool> busy_ = false;  // some path is listed, or the GPU has copies
  bool shared_;
  Node::Parts& node_;
  const SymmetricMemory& memory_;
  const PrivateGlobals& private_globals_;
  std::mutex mutex_;
  std::unique_ptr<Lane> lane_;                // from the node's pool, on first use
  std::vector<std::unique_ptr<Path>> paths_;  // by PE, on first use
  std::vector<Path*> listed_;                 // those used since the last quiet
  std::vector<Path*> with_shortcut_;          // those that may have it open
  std::unique_ptr<GpuRoute> gpu_route_;       // on first use
  bool neighbour_used_ = false;
  uint64_t fences_ = 0;
  unsigned batches_ = 0;
  bool in_session_ = false;
  bool ticking_ = false;
  bool returns_errors_ = false;
  std::optional<Mishap> mishap_;
};

}  // namespace transom
