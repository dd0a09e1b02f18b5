// How peers' transfers reach this PE's GPU heap: through pinned host memory, which all peers share.
// The caller holds the engine's lock. A copy that fails is counted, and nothing throws.
#pragma once

#include "cuda/shuttle.h"
#include "protocol/wire.h"

namespace transom {

class GpuPort : Immovable {
 public:
  // `staging` is where the fragments of a rendezvous lie, and may be empty.
  GpuPort(Gpu& gpu, std::span<std::byte> staging);

  // Takes the bytes of a put as they arrive. They start on their way with the next launch() at the
  // latest, and are in place after settle().
  void write(std::byte* to, std::span<const std::byte> bytes) noexcept;
  void launch() noexcept;
  void settle() noexcept;
  uint64_t failures() const { return failures_; }

  // At most max_gpu_get bytes, which last until the next call. Empty on failure.
  std::span<const std::byte> read(std::span<const std::byte> from) noexcept;

  // Between the heap and staging. Returns, once it is over, whether it succeeded.
  bool copy(std::byte* to, std::span<const std::byte> from) noexcept;

 private:
  template <class Work>
  void counting_failure(Work&& work) noexcept;

  Shuttle shuttle_;
  std::unique_ptr<Pinning> staging_;
  std::unique_ptr<CopyStream> stream_;
  // The shuttle's front is filled this far. The bytes from `launched_` on are bound for `to_`.
  size_t filled_ = 0;
  size_t launched_ = 0;
  std::byte* to_ = nullptr;
  uint64_t failures_ = 0;
};

}  // namespace transom
