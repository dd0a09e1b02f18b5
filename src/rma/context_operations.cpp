// Context's puts, gets and atomics: each takes the mapped route, the GPU's, or an endpoint.
#include <array>

#include "control/membership.h"
#include "cuda/gpu_memory.h"
#include "memory/private_globals.h"
#include "rma/context.h"
#include "rma/endpoint_table.h"
#include "rma/gpu_route.h"
#include "rma/request.h"

namespace transom {

// Errors of arguments never come this far.
template <class Work>
[[gnu::always_inline]] inline void Context::attempt(int pe, Request* request, Work&& work) {
  try {
    resources_.membership.check(pe);
    work();
  } catch (const Error& error) {
    // A caller may free its buffers next, as a collective that fails frees its scratch memory. So
    // the error is thrown only when all operations are over.
    if (request != nullptr && !returns_errors_) return request->add_failure(pe, error.what());
    if (!returns_errors_) {
      FirstError().attempt([&] { finish(); });
      throw;
    }
    FirstError().attempt([&] { await(pe, CompletionLevel::remote); });
    record_error(pe);
  }
}

bool Context::involves_gpu(Address remote, const void* local) const {
  return resources_.gpus.may_be_used() && (remote.segment == SegmentId::gpu || is_on_gpu(local));
}

// The progress thread runs collectives, and must not wait for the driver. Their GPU buffers
// are symmetric or the runtime's own, so there is no need to ask it.
bool Context::is_on_gpu(const void* local) const {
  return worker_->user == ContextUser::teams
             ? resources_.gpu_resources.is_own_gpu_memory(local, resources_.memory)
             : resources_.gpus.holds(local);
}

// Returns whether it is done.
inline bool Context::put_to_neighbour(Address to, const void* from, size_t size, int pe) const {
  if (std::byte* there = resources_.memory.mapped(to, pe)) {
    store_bytes(there, from, size);
    return true;
  }
  const PrivateGlobals& globals = resources_.private_globals;
  return globals.reaches(to, pe) && globals.put(to, from, Blocks::of(size), pe);
}

void Context::move(const Move& move, size_t size, Mode mode, Urgency urgency, Request* request) {
  if (size == 0) return;
  attempt(move.pe, request, [&] {
    const PrivateGlobals& globals = resources_.private_globals;
    if (involves_gpu(move.remote, move.local)) return gpu_route().move(move, size, mode);
    if (move.put) {
      if (put_to_neighbour(move.remote, move.local, size, move.pe)) return;
    } else if (const std::byte* there = resources_.memory.mapped(move.remote, move.pe)) {
      return load_bytes(move.local, there, size);
    } else if (globals.reaches(move.remote, move.pe) &&
               globals.get(move.local, move.remote, Blocks::of(size), move.pe)) {
      return;
    }
    send(move, size, mode, urgency, request);
  });
}

void Context::send(const Move& move, size_t size, Mode mode, Urgency urgency, Request* request) {
  const bool blocking = mode == Mode::blocking;
  const bool awaited = blocking && !move.put;
  RemoteOperation operation{
      .kind = move.put ? RemoteOperation::Kind::put : RemoteOperation::Kind::get,
      .remote = move.remote,
      .local = move.local,
      .size = size,
      .urgency = awaited ? Urgency::now : urgency,
      .quiet_awaits = move.put  ? QuietAwaits::write
                      : awaited ? QuietAwaits::nothing
                                : QuietAwaits::result,
      .blocking = blocking,
      .local_on_gpu = move.local_on_gpu};
  start_operations(move.pe, {&operation, 1}, request);
}

void Context::move_blocks(const Move& move, const Blocks& blocks, Request* request) {
  if (blocks.contiguous()) {
    return this->move(move, blocks.size * blocks.count, Mode::blocking, Urgency::soon, request);
  }
  attempt(move.pe, request, [&] {
    const PrivateGlobals& globals = resources_.private_globals;
    if (involves_gpu(move.remote, move.local)) {
      if (gpu_route().move_blocks(move, blocks)) return;
    } else if (std::byte* there = resources_.memory.mapped(move.remote, move.pe)) {
      copy_blocks(move.put ? there : move.local, move.put ? move.local : there, blocks);
      return acquire_fence();  // as in load_bytes()
    } else if (globals.reaches(move.remote, move.pe) &&
               (move.put ? globals.put(move.remote, move.local, blocks, move.pe)
                         : globals.get(move.local, move.remote, blocks, move.pe))) {
      return;
    }
    send_blocks(move, blocks, request);
  });
}

void Context::send_blocks(const Move& move, const Blocks& blocks, Request* request) {
  // A few RDMA requests take less time than the target's CPU may take to answer.
  const size_t few = resources_.services.networks.carrier(move.pe) == Carrier::verbs ? 4 : 0;
  if (blocks.count > few && blocks.size <= Batch::max_packed_block &&
      !involves_gpu(move.remote, move.local)) {
    RemoteOperation operation{
        .kind = move.put ? RemoteOperation::Kind::put_blocks : RemoteOperation::Kind::get_blocks,
        .remote = move.remote,
        .local = move.local,
        .size = blocks.count,
        .blocks = blocks,
        .urgency = move.put ? Urgency::soon : Urgency::now,
        .quiet_awaits = move.put ? QuietAwaits::write : QuietAwaits::nothing,
        .blocking = true};
    return start_operations(move.pe, {&operation, 1}, request);
  }
  const bool many = blocks.count > BurstDetector::longest_short_burst;
  for (size_t i = 0; i < blocks.count; ++i) {
    this->move({move.put, move.local + i * blocks.local_stride(move.put),
                move.remote + i * blocks.remote_stride(move.put), move.pe},
               blocks.size, Mode::nonblocking, many ? Urgency::bulk : Urgency::later,
               involves_gpu(move.remote, move.local) ? nullptr : request);
  }
  flush(CompletionLevel::local, move.pe, request);
}

void Context::send_items(uint64_t tag, std::span<std::byte> items, int pe) {
  RemoteOperation operation{.kind = RemoteOperation::Kind::items,
                            .remote = {{}, tag},
                            .local = items.data(),
                            .size = items.size(),
                            .urgency = Urgency::now,
                            .quiet_awaits = QuietAwaits::result};
  attempt(pe, nullptr, [&] { start_operations(pe, {&operation, 1}, nullptr); });
}

void Context::atomic(Address word, const Atomic& atomic, void* old, int pe, Mode mode) {
  update(word, atomic, old, pe, old != nullptr && mode == Mode::blocking, mode);
}

void Context::notify(Address word, const Atomic& atomic, int pe) {
  update(word, atomic, nullptr, pe, true, Mode::blocking);
}

// Some PE waits for an `urgent` one right now, so no later quiet needs to.
void Context::update(Address word, const Atomic& atomic, void* old, int pe, bool urgent,
                     Mode mode) {
  attempt(pe, nullptr, [&] {
    std::byte* there = resources_.memory.mapped(word, pe);
    if (there != nullptr && !nic_executes(word, atomic, pe)) return execute(atomic, there, old);
    // A NIC may answer before memory has its store.
    const bool may_land_late =
        atomic.op != AtomicOp::fetch && resources_.services.networks.nic_may_execute(word, atomic);
    RemoteOperation operation{
        .kind = RemoteOperation::Kind::atomic,
        .remote = word,
        .local = static_cast<std::byte*>(old),
        .size = atomic.width,
        .atomic = atomic,
        .urgency = urgent ? Urgency::now : Urgency::soon,
        .quiet_awaits = urgent && !may_land_late ? QuietAwaits::nothing : QuietAwaits::write,
        // On a NIC it may be a loop of round trips, which only its value is worth waiting for.
        .blocking = mode == Mode::blocking && (urgent || !may_land_late)};
    start_operations(pe, {&operation, 1}, nullptr);
  });
}

void Context::put_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                         Mode mode) {
  attempt(pe, nullptr, [&] {
    if (size == 0 || !involves_gpu(to, from)) return send_signal(to, from, size, signal, pe, mode);
    // The signal would have to wait for the data in any case.
    gpu_route().move(Move::of_put(to, from, pe), size, Mode::blocking);
    if (resources_.gpus.view(to, pe) == nullptr) await(pe, CompletionLevel::remote);
    send_signal(to, nullptr, 0, signal, pe, mode);
  });
}

void Context::send_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                          Mode mode) {
  const bool adds = signal.op == SignalOp::add;
  const Atomic change{adds ? AtomicOp::add : AtomicOp::swap, sizeof signal.value, signal.value};
  std::array<RemoteOperation, 2> operations{
      {{.kind = RemoteOperation::Kind::put,
        .remote = to,
        .local = Move::of_put(to, from, pe).local,
        .size = size,
        .urgency = Urgency::later,
        .blocking = mode == Mode::blocking},
       {.kind = adds ? RemoteOperation::Kind::atomic : RemoteOperation::Kind::set_signal,
        .remote = signal.address,
        .size = sizeof signal.value,
        .atomic = change}}};

  const bool data_travels = size > 0 && !put_to_neighbour(to, from, size, pe);
  // Mapped data and earlier loads come before the acquire load of the wait for the signal.
  release_fence();
  if (data_travels) return start_operations(pe, operations, nullptr);
  if (!adds && put_to_neighbour(signal.address, &signal.value, change.width, pe)) return;
  std::byte* word = adds ? resources_.memory.mapped(signal.address, pe) : nullptr;
  if (word != nullptr && !nic_executes(signal.address, change, pe)) {
    return execute(change, word, nullptr);
  }
  start_operations(pe, std::span(operations).last(1), nullptr);
}

}  // namespace transom
