// One context's transfers that have GPU memory on either side. The caller holds the context's lock.
#pragma once

#include "cuda/shuttle.h"
#include "route/path.h"

namespace transom {

class GpuRoute : Immovable {
 public:
  GpuRoute(Node::Parts& node, Context& context);
  ~GpuRoute();

  void move(const Move& move, size_t size, Mode mode);

  // Blocks. Returns false, with nothing done, where each block may as well go by itself.
  bool move_blocks(const Move& move, const Blocks& blocks);

  // Completes the copies that the driver has.
  void wait() {
    stream_->wait();
    windows_.clear();
  }

 private:
  void copy(const Move& move, std::byte* there, size_t size);
  std::span<std::byte> fastest(std::byte* pointer, std::optional<Address> address, size_t size,
                               int pe);
  void send(Path& path, const Move& move, size_t size, Mode mode);
  void put_by_shuttle(Path& path, const Move& move, size_t size);
  void get_by_shuttle(Path& path, const Move& move, size_t size);
  void blocks_by_shuttle(Path& path, const Move& move, const Blocks& blocks);
  Shuttle& shuttle();

  template <class Work>
  void leaving_buffers_safe(Work&& work);

  Node::Parts& node_;
  Context& context_;
  Registry::View registry_;
  std::optional<Shuttle> shuttle_;
  std::set<std::shared_ptr<const HostWindows::Window>> windows_;  // that those copies use
  std::unique_ptr<CopyStream> stream_;
};

}  // namespace transom
