// One context's transfers that have GPU memory on either side. Any thread that may use the context
// may use it, without the context's guard.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "rma/context.h"
#include "rma/gpu_resources.h"
#include "transport/registry.h"

namespace transom {

class GpuRoute : Immovable {
 public:
  explicit GpuRoute(Context& context);

  void move(const Move& move, size_t size, Mode mode);

  // Blocks. Returns false, with nothing done, where each block may as well go by itself.
  bool move_blocks(const Move& move, const Blocks& blocks);

  // Completes the copies that the driver has.
  void wait();

 private:
  using Windows = std::vector<std::shared_ptr<const HostWindows::Window>>;

  // What one call needs for itself to send or fetch GPU memory.
  struct Scratch {
    Registry::View registry;
    Pool<BounceBuffer>::Loan bounce{};
  };

  template <class Work>
  void leaving_buffers_safe(Work&& work);
  template <class Work>
  void with_scratch(Work&& work);
  void copy(const Move& move, std::byte* there, size_t size);
  std::span<std::byte> fastest(std::byte* pointer, std::optional<Address> address, size_t size,
                               Windows& windows);
  bool copy_by_ipc(const Move& move, size_t size);
  void send(Scratch& scratch, const Move& move, size_t size, Mode mode);
  void put_bounced(BounceBuffer& bounce, const Move& move, size_t size);
  void get_bounced(BounceBuffer& bounce, const Move& move, size_t size);
  void move_blocks_bounced(BounceBuffer& bounce, const Move& move, const Blocks& blocks);
  BounceBuffer& bounce_of(Scratch& scratch);

  Context& context_;
  const Context::Resources& resources_;
  GpuMemory& gpus_;
  std::mutex mutex_;  // over these two
  std::vector<std::unique_ptr<Scratch>> idle_scratch_;
  Windows windows_;  // that the driver's copies use
  std::unique_ptr<CopyStream> stream_;
};

}  // namespace transom
