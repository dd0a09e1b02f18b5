#include "route/gpu_route.h"

#include <algorithm>

namespace transom {
namespace {

// Several fragments of a rendezvous, so that those overlap each other too.
constexpr size_t shuttle_size = 1 * MiB;
// The CPU copies what is sent inline, and on mlx5 the result of a short READ.
constexpr size_t least_in_place = 4 * KiB;
// For less, the driver's own staging costs little beside its latency.
constexpr size_t worth_pinning = 256 * KiB;

void on_path(Path& path, const Move& move, size_t size, Mode mode) {
  const Urgency urgency = mode == Mode::blocking ? Urgency::now : Urgency::soon;
  if (move.put) return path.put(move.remote, {move.local, size}, mode, urgency);
  path.get({move.local, size}, move.remote, mode, urgency);
}

}  // namespace

GpuRoute::GpuRoute(Node::Parts& node, Context& context)
    : node_(node),
      context_(context),
      registry_(node.networks.registry()),
      stream_(node.gpus.gpu().open_stream()) {}

GpuRoute::~GpuRoute() {
  if (shuttle_) node_.networks.registry().remove(shuttle_->both().data());
}

template <class Work>
void GpuRoute::leaving_buffers_safe(Work&& work) {
  try {
    work();
  } catch (...) {
    FirstError().attempt([&] { wait(); });
    throw;
  }
}

void GpuRoute::move(const Move& move, size_t size, Mode mode) {
  leaving_buffers_safe([&] {
    if (std::byte* there = node_.gpus.view(move.remote, move.pe)) {
      copy(move, there, size);
      return mode == Mode::blocking ? wait() : context_.set_busy();
    }
    Path& path = context_.use(move.pe, move.leaves(mode));
    path.leaving_buffers_safe([&] {
      if (!node_.gpus.holds(move.local)) return on_path(path, move, size, mode);
      send(path, move, size, mode);
    });
  });
}

void GpuRoute::copy(const Move& move, std::byte* there, size_t size) {
  const int me = node_.census.directory.pe();
  for (size_t done = 0, count = 0; done < size; done += count) {
    const std::span ours =
        fastest(move.local + done, node_.memory.locate(move.local + done), size - done, me);
    const std::span theirs = fastest(there + done, move.remote + done, ours.size(), move.pe);
    count = theirs.size();
    if (ours.data() == theirs.data()) continue;
    stream_->copy(move.put ? theirs.data() : ours.data(), move.put ? ours.data() : theirs.data(),
                  count);
  }
}

// The front of the bytes at `pointer`, whose place on `pe` is `address` if they have one.
std::span<std::byte> GpuRoute::fastest(std::byte* pointer, std::optional<Address> address,
                                       size_t size, int pe) {
  if (size < worth_pinning || !address || address->segment != SegmentId::heap ||
      !node_.memory[SegmentId::heap].contains(address->offset, size)) {
    return {pointer, size};
  }
  auto [bytes, window] = node_.gpus.pinned_view(*address, size, pe);
  windows_.insert(std::move(window));
  return bytes;
}

// For a local buffer on the GPU, which only the NIC and the driver may touch.
void GpuRoute::send(Path& path, const Move& move, size_t size, Mode mode) {
  for (size_t done = 0, count = 0; done < size; done += count) {
    const Move part = move + done;
    const Registry::Extent ours = registry_.find(part.local, size - done, !move.put);
    const Path::Stretch theirs = path.stretch_at(part.remote, ours.size);
    count = theirs.size;
    if (ours.region && theirs.direct && count >= least_in_place) {
      on_path(path, part, count, mode);
      if (!move.put && mode == Mode::blocking) node_.gpus.flush();
    } else if (move.put) {
      put_by_shuttle(path, part, count);
    } else {
      get_by_shuttle(path, part, count);
    }
  }
}

void GpuRoute::put_by_shuttle(Path& path, const Move& move, size_t size) {
  Shuttle& shuttle = this->shuttle();
  const auto size_at = [&](size_t done) { return std::min(shuttle_size, size - done); };
  stream_->copy(shuttle.front().data(), move.local, size_at(0));
  for (size_t done = 0; done < size; done += shuttle_size) {
    wait();
    const std::span loaded = shuttle.front().first(size_at(done));
    shuttle.turn();
    if (const size_t next = done + shuttle_size; next < size) {
      stream_->copy(shuttle.front().data(), move.local + next, size_at(next));
    }
    path.put(move.remote + done, loaded, Mode::blocking, Urgency::soon);
  }
}

// Even a nonblocking get ends here: no thread would be there to copy its data on.
void GpuRoute::get_by_shuttle(Path& path, const Move& move, size_t size) {
  Shuttle& shuttle = this->shuttle();
  for (size_t done = 0; done < size; done += shuttle_size, shuttle.turn()) {
    const std::span room = shuttle.front().first(std::min(shuttle_size, size - done));
    path.get(room, move.remote + done, Mode::blocking, Urgency::now);
    wait();
    stream_->copy(move.local + done, room.data(), room.size());
  }
  wait();
}

bool GpuRoute::move_blocks(const Move& move, const Blocks& blocks) {
  std::byte* there = node_.gpus.view(move.remote, move.pe);
  if (there == nullptr && (blocks.size > shuttle_size || !node_.gpus.holds(move.local)))
    return false;
  leaving_buffers_safe([&] {
    if (there != nullptr) {
      stream_->copy_blocks(move.put ? there : move.local, move.put ? move.local : there, blocks);
      return wait();
    }
    Path& path = context_.use(move.pe, move.leaves(Mode::blocking));
    path.leaving_buffers_safe([&] { blocks_by_shuttle(path, move, blocks); });
  });
  return true;
}

// The driver packs or unpacks as many as fit the shuttle, in one call.
void GpuRoute::blocks_by_shuttle(Path& path, const Move& move, const Blocks& blocks) {
  std::byte* packed = shuttle().front().data();
  const size_t local_stride = move.put ? blocks.from_stride : blocks.to_stride;
  const size_t remote_stride = move.put ? blocks.to_stride : blocks.from_stride;
  for (size_t first = 0, count = 0; first < blocks.count; first += count) {
    count = std::min(blocks.count - first, shuttle_size / blocks.size);
    std::byte* local = move.local + first * local_stride;
    if (move.put)
      stream_->copy_blocks(packed, local, {blocks.size, local_stride, blocks.size, count});
    wait();
    for (size_t i = 0; i < count; ++i) {
      const Address remote = move.remote + (first + i) * remote_stride;
      on_path(path, {move.put, packed + i * blocks.size, remote, move.pe}, blocks.size,
              Mode::nonblocking);
    }
    path.drain(Completion::local);
    if (!move.put)
      stream_->copy_blocks(local, packed, {local_stride, blocks.size, blocks.size, count});
  }
  wait();
}

Shuttle& GpuRoute::shuttle() {
  if (shuttle_) return *shuttle_;
  Shuttle& made = shuttle_.emplace(node_.gpus.gpu(), shuttle_size);
  node_.buffers.add_if_possible(made.both());
  return made;
}

}  // namespace transom
