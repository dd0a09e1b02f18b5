// Moves peers' data to and from this PE's GPU heap, through pinned host memory that all peers
// share. Its own thread, the copier, makes all the driver's calls.
#pragma once

#include <list>

#include "cuda/bounce_buffer.h"
#include "progress/engine.h"
#include "protocol/wire.h"

namespace transom {

class GpuStaging : Immovable {
 public:
  // `staging` is where the fragments of a rendezvous lie, and may be empty.
  GpuStaging(Gpu& gpu, std::span<std::byte> staging, ProgressEngine& engine);

  // These three are for a holder of the engine's lock. The first has the copier run `work` for that
  // PE, and after that `then` under the lock.
  void post(int pe, std::function<void()> work, std::function<void()> then);
  // Skips the work for that PE which has not begun, and goes straight to its `then`.
  void cancel(int pe);
  bool serves(int pe) const;

  void drain() { copier_.drain(); }

  // The rest is for that work. A failed copy is counted, and nothing throws.

  // Buffers the bytes of a put as they arrive. The copy to the GPU starts at the next launch() at
  // the latest, and is complete after settle().
  void write(std::byte* to, std::span<const std::byte> bytes) noexcept;
  void launch() noexcept;
  void settle() noexcept;
  uint64_t failures() const { return failures_; }

  // Reads at most max_gpu_get bytes. The result is valid until the next call; empty on failure.
  std::span<const std::byte> read(std::span<const std::byte> from) noexcept;

  // Copies between the GPU heap and staging memory, and waits. Returns whether the copy succeeded.
  bool copy(std::byte* to, std::span<const std::byte> from) noexcept;

 private:
  struct Job {
    int pe;
    std::function<void()> work;
    std::function<void()> then;
    bool has_begun = false;
  };

  void run_first_job();
  template <class Work>
  void counting_failure(Work&& work) noexcept;

  BounceBuffer bounce_;
  std::unique_ptr<Pinning> pinned_slots_;
  std::unique_ptr<CopyStream> stream_;
  // The front buffer holds filled_ bytes. Those from launched_ on must still be copied to to_.
  size_t filled_ = 0;
  size_t launched_ = 0;
  std::byte* to_ = nullptr;
  uint64_t failures_ = 0;

  ProgressEngine& engine_;
  std::list<Job> jobs_;  // under the engine's lock; the copier has the first, if it has begun
  DriverThread copier_{"transom-copier"};
};

}  // namespace transom
