#include "rma/gpu_route.h"

#include <algorithm>

#include "progress/wait.h"
#include "rma/endpoint.h"
#include "rma/ipc_client.h"

namespace transom {
namespace {

constexpr size_t bounce_size = GpuResources::bounce_size;
// The CPU copies what is sent inline, and on mlx5 the result of a short READ.
constexpr size_t least_in_place = 4 * KiB;
// For less, the driver's own staging costs little beside its latency.
constexpr size_t least_pinned = 16 * KiB;
// Less of host memory is better sent in a batch, for which the origin need not wait.
constexpr size_t least_by_ipc = 64 * KiB;

}  // namespace

GpuRoute::GpuRoute(Context& context)
    : context_(context),
      resources_(context.resources_),
      gpus_(resources_.gpus),
      stream_(gpus_.gpu().open_stream()) {
  resources_.gpu_resources.open();
}

void GpuRoute::wait() {
  Windows finishing;
  {
    const std::lock_guard lock(mutex_);
    finishing.swap(windows_);
  }
  stream_->wait();
  if (finishing.empty()) return;
  // A window that was closed while these copies used it can now be unpinned.
  finishing.clear();
  if (gpus_.host_windows().has_closed()) resources_.gpu_resources.pin_soon();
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

template <class Work>
void GpuRoute::with_scratch(Work&& work) {
  std::unique_lock lock(mutex_);
  if (idle_scratch_.empty()) {
    idle_scratch_.push_back(
        std::make_unique<Scratch>(Scratch{Registry::View(resources_.registry)}));
  }
  std::unique_ptr<Scratch> scratch = std::move(idle_scratch_.back());
  idle_scratch_.pop_back();
  lock.unlock();
  FirstError error;
  error.attempt([&] { leaving_buffers_safe([&] { work(*scratch); }); });
  scratch->bounce.reset();
  lock.lock();
  idle_scratch_.push_back(std::move(scratch));
  error.rethrow();
}

void GpuRoute::move(const Move& move, size_t size, Mode mode) {
  gpus_.await_copies_to_heap();
  if (std::byte* there = gpus_.view(move.remote, move.pe)) {
    if (mode == Mode::blocking && size < least_pinned && there != move.local) {
      return leaving_buffers_safe([&] {
        stream_->copy_and_wait(move.put ? there : move.local, move.put ? move.local : there, size);
      });
    }
    copy(move, there, size);
    return mode == Mode::blocking ? wait() : context_.note_gpu_copy();
  }
  const bool local_on_gpu = context_.is_on_gpu(move.local);
  if (move.remote.segment == SegmentId::gpu && (local_on_gpu || size >= least_by_ipc) &&
      resources_.ipc.reaches(move.pe) && copy_by_ipc(move, size)) {
    return;
  }
  if (!local_on_gpu) return context_.send(move, size, mode, Urgency::soon);
  with_scratch([&](Scratch& scratch) { send(scratch, move, size, mode); });
}

void GpuRoute::copy(const Move& move, std::byte* there, size_t size) {
  const SymmetricMemory& memory = resources_.memory;
  Windows windows;
  leaving_buffers_safe([&] {
    for (size_t done = 0, count = 0; done < size; done += count) {
      std::byte* local = move.local + done;
      const std::span ours = fastest(local, memory.locate(local), size - done, windows);
      const std::span theirs = fastest(there + done, move.remote + done, ours.size(), windows);
      count = theirs.size();
      if (ours.data() == theirs.data()) continue;
      stream_->copy(move.put ? theirs.data() : ours.data(), move.put ? ours.data() : theirs.data(),
                    count);
    }
  });
  // Only now, so that a wait which takes the windows away also covers their copies.
  const std::lock_guard lock(mutex_);
  for (auto& window : windows) {
    if (std::ranges::count(windows_, window) == 0) windows_.push_back(std::move(window));
  }
}

// The front of the bytes at `pointer`, whose symmetric place is `address` if they have one.
std::span<std::byte> GpuRoute::fastest(std::byte* pointer, std::optional<Address> address,
                                       size_t size, Windows& windows) {
  if (size < least_pinned || !address || address->segment != SegmentId::heap ||
      !resources_.memory[SegmentId::heap].contains(address->offset, size)) {
    return {pointer, size};
  }
  auto [bytes, window] = gpus_.host_windows().view({pointer, size});
  if (window) windows.push_back(std::move(window));
  return bytes;
}

// Even a nonblocking transfer is complete after this. Returns false if another route must do it.
bool GpuRoute::copy_by_ipc(const Move& move, size_t size) {
  const IpcClient::Loan buffer = resources_.ipc.borrow_buffer();
  for (size_t done = 0; done < size; done += IpcRequest::buffer_size) {
    const Move part = move + done;
    const IpcRequest request{move.put ? IpcRequest::Kind::put : IpcRequest::Kind::get,
                             part.remote.offset, std::min(IpcRequest::buffer_size, size - done)};
    if (!move.put && !resources_.ipc.ask(move.pe, request)) return false;
    copy(part, (*buffer)->data(), request.size);
    wait();
    if (move.put && !resources_.ipc.ask(move.pe, request)) return false;
  }
  return true;
}

// For a local buffer on the GPU, which only the NIC and the driver may touch.
void GpuRoute::send(Scratch& scratch, const Move& move, size_t size, Mode mode) {
  for (size_t done = 0, count = 0; done < size; done += count) {
    const Move part = move + done;
    const Registry::Extent ours = scratch.registry.find(part.local, size - done, !move.put);
    const RemoteRange theirs = context_.range_at(part.remote, ours.size, move.pe);
    count = theirs.size;
    if (ours.region && theirs.by_rdma && count >= least_in_place) {
      context_.send({part.put, part.local, part.remote, part.pe, true}, count, mode, Urgency::soon);
      if (!move.put && mode == Mode::blocking) gpus_.flush();
    } else if (move.put) {
      put_bounced(bounce_of(scratch), part, count);
    } else {
      get_bounced(bounce_of(scratch), part, count);
    }
  }
}

void GpuRoute::put_bounced(BounceBuffer& bounce, const Move& move, size_t size) {
  const auto size_at = [&](size_t done) { return std::min(bounce_size, size - done); };
  stream_->copy(bounce.front().data(), move.local, size_at(0));
  for (size_t done = 0; done < size; done += bounce_size) {
    wait();
    const std::byte* loaded = bounce.front().data();
    bounce.turn();
    if (const size_t next = done + bounce_size; next < size) {
      stream_->copy(bounce.front().data(), move.local + next, size_at(next));
    }
    context_.send(Move::of_put(move.remote + done, loaded, move.pe), size_at(done), Mode::blocking,
                  Urgency::soon);
  }
}

// Even a nonblocking get ends here: no thread would be there to copy its data on.
void GpuRoute::get_bounced(BounceBuffer& bounce, const Move& move, size_t size) {
  for (size_t done = 0; done < size; done += bounce_size, bounce.turn()) {
    const std::span room = bounce.front().first(std::min(bounce_size, size - done));
    context_.send(Move::of_get(room.data(), move.remote + done, move.pe), room.size(),
                  Mode::blocking, Urgency::now);
    wait();
    stream_->copy(move.local + done, room.data(), room.size());
  }
  wait();
}

bool GpuRoute::move_blocks(const Move& move, const Blocks& blocks) {
  gpus_.await_copies_to_heap();
  if (std::byte* there = gpus_.view(move.remote, move.pe)) {
    leaving_buffers_safe([&] {
      stream_->copy_blocks(move.put ? there : move.local, move.put ? move.local : there, blocks);
      wait();
    });
    return true;
  }
  if (blocks.size > bounce_size || !context_.is_on_gpu(move.local)) return false;
  with_scratch([&](Scratch& scratch) { move_blocks_bounced(bounce_of(scratch), move, blocks); });
  return true;
}

// The driver packs or unpacks as many as fit the buffer, in one call.
void GpuRoute::move_blocks_bounced(BounceBuffer& bounce, const Move& move, const Blocks& blocks) {
  std::byte* packed = bounce.front().data();
  const size_t local_stride = blocks.local_stride(move.put);
  const size_t remote_stride = blocks.remote_stride(move.put);
  for (size_t first = 0, count = 0; first < blocks.count; first += count) {
    count = std::min(blocks.count - first, bounce_size / blocks.size);
    std::byte* local = move.local + first * local_stride;
    if (move.put) {
      stream_->copy_blocks(packed, local, {blocks.size, local_stride, blocks.size, count});
    }
    wait();
    for (size_t i = 0; i < count; ++i) {
      const Address remote = move.remote + (first + i) * remote_stride;
      context_.send({move.put, packed + i * blocks.size, remote, move.pe}, blocks.size,
                    Mode::nonblocking, Urgency::later);
    }
    context_.await(move.pe, CompletionLevel::local);
    if (!move.put) {
      stream_->copy_blocks(local, packed, {local_stride, blocks.size, blocks.size, count});
    }
  }
  wait();
}

BounceBuffer& GpuRoute::bounce_of(Scratch& scratch) {
  if (!scratch.bounce) {
    scratch.bounce = borrow(resources_.gpu_resources.bounce_buffers(), resources_.services.engine);
  }
  return *scratch.bounce;
}

}  // namespace transom
