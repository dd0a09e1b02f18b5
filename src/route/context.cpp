#include "route/context.h"

#include <algorithm>

#include "route/gpu_route.h"

namespace transom {
namespace {

Urgency urgency_of(Address address, bool batching, bool awaited) {
  if (awaited) return Urgency::now;
  if (batching) return Urgency::later;
  // Some PE is waiting for whatever is written there.
  return address.segment == SegmentId::control ? Urgency::now : Urgency::soon;
}

}  // namespace

Context::Context(Node::Parts& node, bool shared)
    : shared_(shared),
      node_(node),
      memory_(node.memory),
      private_globals_(node.backing.private_globals()) {}

Context::~Context() {
  stop_session();
  FirstError().attempt([&] { quiet(); });
  if (lane_) node_.lanes.give_back(std::move(lane_));
}

// In a session even a private context is locked, against tick().
inline std::unique_lock<std::mutex> Context::guard() {
  return shared_ || ticking_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

inline Path& Context::path(int pe) {
  if (paths_.empty()) [[unlikely]] {
    paths_.resize(node_.census.directory.pes());
  }
  std::unique_ptr<Path>& path = paths_[pe];
  if (!path) [[unlikely]] {
    path = std::make_unique<Path>(node_, *this, pe);
  }
  return *path;
}

Path& Context::use(int pe, Owed owed) {
  Path& path = this->path(pe);
  path.owed = std::max(path.owed, owed);
  if (!path.listed) {
    listed_.push_back(&path);
    path.listed = true;
    set_busy();
  }
  if (std::exchange(path.fences_seen, fences_) != fences_) path.fence();
  neighbour_used_ |= path.neighbour();
  return path;
}

Lane& Context::lane() {
  if (!lane_) {
    lane_ = node_.lanes.take();
    lane_->set_batching(batches_ > 0);
  }
  return *lane_;
}

inline bool Context::involves_gpu(Address remote, const void* local) const {
  if (!node_.gpus.in_use()) [[likely]] {
    return false;
  }
  // What the runtime signals never lies there, and is not worth a question to the driver.
  return remote.segment == SegmentId::gpu ||
         (remote.segment != SegmentId::control && node_.gpus.holds(local));
}

GpuRoute& Context::gpu_route() {
  if (!gpu_route_) gpu_route_ = std::make_unique<GpuRoute>(node_, *this);
  return *gpu_route_;
}

void Context::move_with_gpu(const Move& move, size_t size, Mode mode) {
  const auto lock = guard();
  gpu_route().move(move, size, mode);
}

// Without the lock. Errors of arguments never come this far.
template <class Work>
[[gnu::always_inline]] inline void Context::attempt(int pe, Work&& work) {
  try {
    node_.survival.check(pe);
    work();
  } catch (const Error&) {
    recover(pe);
    if (!returns_errors_) throw;
  }
}

// With the lock, for one of several steps that must all be taken.
template <class Work>
void Context::attempt_locked(int pe, FirstError& errors, Work&& work) {
  errors.attempt([&] {
    try {
      work();
    } catch (const Error&) {
      if (!returns_errors_) throw;
      record(pe);
    }
  });
}

void Context::recover(int pe) {
  if (!returns_errors_) {
    // A collective that fails frees its scratch memory, which transfers with other PEs may hold.
    return FirstError().attempt([&] { finish(); });
  }
  const auto lock = guard();
  if (!paths_.empty() && paths_[pe])
    FirstError().attempt([&] { paths_[pe]->drain(Completion::remote); });
  record(pe);
}

void Context::record(int pe) {
  const bool pe_failed = node_.survival.await_revocation(pe);
  if (!mishap_) mishap_ = {pe, pe_failed};
}

std::optional<Mishap> Context::take_mishap() {
  const auto lock = guard();
  return std::exchange(mishap_, std::nullopt);
}

// Returns whether it is done.
inline bool Context::put_to_neighbour(Address to, const void* from, size_t size, int pe) const {
  if (std::byte* there = memory_.mapped(to, pe)) {
    store_bytes(there, from, size);
    return true;
  }
  return private_globals_.reaches(to, pe) && private_globals_.put(to, from, {0, 0, size, 1}, pe);
}

void Context::put(Address to, const void* from, size_t size, int pe, Mode mode) {
  if (size == 0) return;
  attempt(pe, [&] {
    if (involves_gpu(to, from)) return move_with_gpu(Move::of_put(to, from, pe), size, mode);
    if (put_to_neighbour(to, from, size, pe)) return;
    const auto lock = guard();
    Path& path = use(pe, Owed::writes);
    path.leaving_buffers_safe([&] {
      path.put(to, {static_cast<const std::byte*>(from), size}, mode,
               urgency_of(to, batches_ > 0, false));
    });
  });
}

bool Context::has_shortcuts() const {
  return node_.networks.fabric() != nullptr && !shared_ && !returns_errors_ &&
         !node_.settings.check;
}

Shortcut* Context::open_shortcut(Address to, int pe) {
  Path* path = paths_.empty() ? nullptr : paths_[pe].get();
  if (path == nullptr || path->owed != Owed::writes || path->fences_seen != fences_ || ticking_ ||
      to.segment == SegmentId::gpu) {
    return nullptr;
  }
  if (!std::exchange(path->shortcut_listed, true)) with_shortcut_.push_back(path);
  return &path->open_shortcut(to);
}

void Context::close_shortcuts() {
  for (Path* path : with_shortcut_) {
    path->close_shortcut();
    path->shortcut_listed = false;
  }
  with_shortcut_.clear();
}

void Context::get(void* to, Address from, size_t size, int pe, Mode mode) {
  if (size == 0) return;
  attempt(pe, [&] {
    if (involves_gpu(from, to)) return move_with_gpu(Move::of_get(to, from, pe), size, mode);
    if (const std::byte* there = memory_.mapped(from, pe)) return load_bytes(to, there, size);
    if (private_globals_.reaches(from, pe) && private_globals_.get(to, from, {0, 0, size, 1}, pe))
      return;
    const auto lock = guard();
    Path& path = use(pe, Move::of_get(to, from, pe).leaves(mode));
    path.leaving_buffers_safe([&] {
      path.get({static_cast<std::byte*>(to), size}, from, mode,
               urgency_of(from, batches_ > 0, mode == Mode::blocking));
    });
  });
}

void Context::move_blocks(const Move& move, const Blocks& blocks) {
  const auto one = [&](size_t index, size_t size, Mode mode) {
    const size_t to = index * blocks.to_stride;
    const size_t from = index * blocks.from_stride;
    if (move.put) return put(move.remote + to, move.local + from, size, move.pe, mode);
    get(move.local + to, move.remote + from, size, move.pe, mode);
  };
  if (blocks.contiguous()) return one(0, blocks.size * blocks.count, Mode::blocking);
  attempt(move.pe, [&] {
    if (involves_gpu(move.remote, move.local)) {
      const auto lock = guard();
      if (gpu_route().move_blocks(move, blocks)) return;
    } else if (std::byte* there = memory_.mapped(move.remote, move.pe)) {
      copy_blocks(move.put ? there : move.local, move.put ? move.local : there, blocks);
      return acquire_fence();  // as in load_bytes()
    } else if (private_globals_.reaches(move.remote, move.pe) &&
               (move.put ? private_globals_.put(move.remote, move.local, blocks, move.pe)
                         : private_globals_.get(move.local, move.remote, blocks, move.pe))) {
      return;
    }
    {
      const Batch batch(*this);
      for (size_t i = 0; i < blocks.count; ++i) one(i, blocks.size, Mode::nonblocking);
    }
    finish();
  });
}

void Context::atomic(Address word, const Atomic& atomic, void* old, int pe, Mode mode) {
  attempt(pe, [&] {
    std::byte* there = memory_.mapped(word, pe);
    if (there != nullptr && !node_.networks.nic_atomics()) return execute(atomic, there, old);
    const auto lock = guard();
    if (there != nullptr && !path(pe).nic_executes(word, atomic))
      return execute(atomic, there, old);
    const bool awaited = old != nullptr && mode == Mode::blocking;
    use(pe, awaited ? Owed::nothing : Owed::writes)
        .atomic(word, atomic, old, mode, urgency_of(word, batches_ > 0, awaited));
  });
}

void Context::put_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                         Mode mode) {
  attempt(pe, [&] {
    if (size == 0 || !involves_gpu(to, from)) return send_signal(to, from, size, signal, pe, mode);
    // The signal would have to wait for the data in any case.
    {
      const auto lock = guard();
      gpu_route().move(Move::of_put(to, from, pe), size, Mode::blocking);
      if (node_.gpus.view(to, pe) == nullptr) path(pe).drain(Completion::remote);
    }
    send_signal(to, nullptr, 0, signal, pe, mode);
  });
}

void Context::send_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                          Mode mode) {
  const Atomic add{AtomicOp::add, sizeof signal.value, signal.value};
  std::byte* word = memory_.mapped(signal.address, pe);
  const auto signal_here = [&] {
    release_fence();  // the data, for the acquire load of the wait for the signal
    if (signal.op == SignalOp::add) return execute(add, word, nullptr);
    store_bytes(word, &signal.value, sizeof signal.value);
  };
  const bool may_need_nic = signal.op == SignalOp::add && node_.networks.nic_atomics();
  const bool data_travels = size > 0 && !put_to_neighbour(to, from, size, pe);
  if (!data_travels && word != nullptr && !may_need_nic) return signal_here();
  // Mapped data and earlier loads come before the signal, for the acquire load of the wait for it.
  release_fence();
  if (!data_travels && signal.op == SignalOp::set &&
      put_to_neighbour(signal.address, &signal.value, sizeof signal.value, pe)) {
    return;
  }

  const auto lock = guard();
  const bool held = batches_ > 0 && !signal.awaited;
  Path& path = signal.awaited ? this->path(pe) : use(pe, Owed::writes);
  path.leaving_buffers_safe([&] {
    if (data_travels) {
      path.put(to, {static_cast<const std::byte*>(from), size}, Mode::nonblocking, Urgency::later);
      path.fence();
    }
    const Urgency urgency = held ? Urgency::later : Urgency::now;
    if (word != nullptr && !(may_need_nic && path.nic_executes(signal.address, add))) {
      path.drain(Completion::remote);
      signal_here();
    } else if (signal.op == SignalOp::add) {
      path.atomic(signal.address, add, nullptr, mode, urgency);
    } else {
      path.put(signal.address, bytes_of(signal.value), Mode::blocking, urgency);
    }
    if (batches_ > 0 && !held) ring_doorbell();
    if (data_travels && mode == Mode::blocking) path.drain(Completion::local);
  });
}

// Paths notice the new count when they are next used. A mapped store would not.
void Context::fence_paths() {
  const auto lock = guard();
  ++fences_;
  close_shortcuts();
  FirstError errors;
  if (gpu_route_) attempt_locked(node_.census.directory.pe(), errors, [&] { gpu_route_->wait(); });
  if (std::exchange(neighbour_used_, false)) {
    for (Path* path : listed_) {
      if (!path->neighbour() || path->owed == Owed::nothing) continue;
      path->start_drain(Completion::remote);
      settle(*path, Completion::remote, errors);
    }
  }
  errors.rethrow();
}

// The second half of a drain.
void Context::settle(Path& path, Completion completion, FirstError& errors) {
  if (path.owed == Owed::nothing) return;
  attempt_locked(path.pe(), errors, [&] { path.await_drain(completion); });
  if (completion == Completion::remote || path.owed == Owed::results) path.owed = Owed::nothing;
}

void Context::drain(Completion completion) {
  const auto lock = guard();
  for (Path* path : listed_) {
    if (path->owed != Owed::nothing) path->start_drain(completion);
  }
  FirstError errors;
  for (Path* path : listed_) settle(*path, completion, errors);
  finish_on_gpu(errors);
  if (completion == Completion::remote) {
    for (Path* path : listed_) path->listed = false;
    listed_.clear();
    neighbour_used_ = false;
    busy_.store(false, std::memory_order_release);  // pairs with busy()
  }
  errors.rethrow();
}

void Context::quiet(int pe) {
  full_fence();
  if (!busy()) return;
  const auto lock = guard();
  FirstError errors;
  if (!paths_.empty() && paths_[pe] && paths_[pe]->owed != Owed::nothing) {
    paths_[pe]->start_drain(Completion::remote);
    settle(*paths_[pe], Completion::remote, errors);
  }
  finish_on_gpu(errors);
  errors.rethrow();
}

void Context::finish_on_gpu(FirstError& errors) {
  if (!gpu_route_) return;
  attempt_locked(node_.census.directory.pe(), errors, [&] {
    gpu_route_->wait();
    node_.gpus.flush();
  });
}

void Context::start_batch() {
  if (batches_++ == 0 && lane_) lane_->set_batching(true);
}

void Context::stop_batch() {
  if (--batches_ > 0) return;
  if (lane_) lane_->set_batching(false);
  for (Path* path : listed_) path->dispatch();
}

Context::Batch::Batch(Context& context) : context_(context) {
  const auto lock = context_.guard();
  context_.start_batch();
}

Context::Batch::~Batch() {
  const auto lock = context_.guard();
  context_.stop_batch();
}

void Context::start_session() {
  const auto lock = guard();
  if (std::exchange(in_session_, true)) return;
  start_batch();
  if (node_.networks.fabric() == nullptr) return;  // messages have a deadline of their own
  const std::lock_guard engine(node_.engine);
  node_.engine.add_chore(*this);
  ticking_ = true;
  close_shortcuts();  // they take no lock
}

void Context::stop_session() {
  const auto lock = guard();
  if (!std::exchange(in_session_, false)) return;
  if (std::exchange(ticking_, false)) {
    const std::lock_guard engine(node_.engine);
    node_.engine.remove_chore(*this);
  }
  stop_batch();
}

// A program may start a session, put, and then wait for the answer without touching the context.
void Context::tick() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) ring_doorbell();
}

// Posts what the batch has gathered so far.
void Context::ring_doorbell() {
  if (!lane_) return;
  lane_->set_batching(false);
  lane_->set_batching(true);
}

}  // namespace transom
