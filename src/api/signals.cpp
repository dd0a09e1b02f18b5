#include "api/signals.h"

#include "api/arguments.h"
#include "api/atomics.h"
#include "api/waits.h"
#include "base/cpu.h"
#include "base/error.h"
#include "rma/weak_ordering.h"

namespace transom::api {
namespace {

[[gnu::always_inline]] inline void update(uint64_t* word, uint64_t value, int op) {
  if (op == SHMEM_SIGNAL_SET) {
    // Release: publishes the data to the acquire load of a wait on this word.
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
  } else {
    execute(AtomicOp::add, word, value, uint64_t{0});
  }
}

void route_signal(Runtime& runtime, shmem_ctx_t ctx, void* dest, const void* source, size_t size,
                  const SignalArguments& signal, int pe, Mode mode) {
  const Target target(runtime, ctx, pe);
  if (signal.op != SHMEM_SIGNAL_SET && signal.op != SHMEM_SIGNAL_ADD) {
    fail("sig_op is ", signal.op, "; use SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
  }
  const Address word = target.place("sig_addr", signal.word, sizeof(uint64_t), Use::write);
  check_word(runtime, "sig_addr", signal.word, sizeof(uint64_t));
  Address to = word;
  if (size > 0) {
    to = target.place("dest", dest, size, Use::write);
    check_local(runtime, "source", source, size);
    if (runtime.settings().check && overlap(dest, size, signal.word, sizeof(uint64_t))) {
      fail("sig_addr (", static_cast<const void*>(signal.word), ") overlaps the ", size,
           " bytes at dest; keep the signal apart from the data");
    }
  }
  const SignalOp op = signal.op == SHMEM_SIGNAL_SET ? SignalOp::set : SignalOp::add;
  if (HeldOperations* held = target.context().held()) [[unlikely]] {
    return held->put_signal(noted_caller, to, source, size, Signal{word, signal.value, op},
                            target.pe(), mode);
  }
  target.context().put_signal(to, source, size, {word, signal.value, op}, target.pe(), mode);
}

template <Via via = Via::peer>
bool append_signal(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t size,
                   const SignalArguments& signal, int pe) {
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer)
    return append_signal<Via::relay>(call, ctx, dest, source, size, signal, pe);
  Address to{};
  Address word{};
  if (!batch || !batch->takes_transfers || size > small_payload ||
      !is_cpu_word<uint64_t>(signal.word) || !batch.find(signal.word, sizeof signal.value, word) ||
      (size != 0 && (source == nullptr || !batch.find(dest, size, to, limits_for(source))))) {
    return false;
  }
  const AtomicOp op = signal.op == SHMEM_SIGNAL_SET ? AtomicOp::swap : AtomicOp::add;
  if (!batch->append_put_signal(to, source, size, op, word, signal.value)) {
    continue_batch(call, ctx, pe);
  }
  return true;
}

// `pe` is a member of the context's team.
[[gnu::always_inline]] inline void put_signal_member(const char* call, shmem_ctx_t ctx, void* dest,
                                                     const void* source, size_t count, size_t width,
                                                     const SignalArguments& signal, int pe,
                                                     Mode mode) {
  size_t size = 0;
  std::byte* data = nullptr;
  uint64_t* word = nullptr;
  const bool valid = !__builtin_mul_overflow(count, width, &size) &&
                     (signal.op == SHMEM_SIGNAL_SET || signal.op == SHMEM_SIGNAL_ADD);
  if (valid && source != nullptr &&
      find_in_member(id_of(ctx), dest, size, pe, data, limits_for(source)) &&
      find_word(ctx, signal.word, pe, word)) [[likely]] {
    store_bytes(data, source, size);
    return update(word, signal.value, signal.op);
  }
  if (valid && append_signal(call, ctx, dest, source, size, signal, pe)) return;
  guarded(call, [&](Runtime& runtime) {
    route_signal(runtime, ctx, dest, source, checked_size(count, width), signal, pe, mode);
  });
}

[[gnu::noinline]] void put_signal_diverted(const char* call, shmem_ctx_t ctx, void* dest,
                                           const void* source, size_t count, size_t width,
                                           const SignalArguments& signal, int pe,
                                           Mode mode) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::put, count * width, ctx, pe));
  put_signal_member(call, ctx, dest, source, count, width, signal, pe, mode);
}

[[gnu::noinline]] void signal_unmapped(uint64_t* word, uint64_t value, int pe, int op,
                                       shmem_ctx_t ctx, const char* call) noexcept {
  put_signal_member(call, ctx, nullptr, nullptr, 0, 1, {word, value, op}, pe, Mode::blocking);
}

[[gnu::always_inline]] inline void signal_member(const char* call, shmem_ctx_t ctx, uint64_t* word,
                                                 uint64_t value, int op, int pe) {
  uint64_t* there = nullptr;
  if (find_word(ctx, word, pe, there)) [[likely]] {
    return update(there, value, op);
  }
  signal_unmapped(word, value, pe, op, ctx, call);
}

[[gnu::noinline]] void signal_diverted(uint64_t* word, uint64_t value, int pe, int op,
                                       shmem_ctx_t ctx, const char* call) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::atomic, sizeof value, ctx, pe));
  signal_member(call, ctx, word, value, op, pe);
}

[[gnu::always_inline]] inline void send_signal(const char* call, shmem_ctx_t ctx, uint64_t* word,
                                               uint64_t value, int op, int pe) {
  if (diverts(ctx, pe)) [[unlikely]] {
    return signal_diverted(word, value, pe, op, ctx, call);
  }
  signal_member(call, ctx, word, value, op, pe);
}

}  // namespace

void put_signal(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
                size_t width, const SignalArguments& signal, int pe, Mode mode) noexcept {
  if (!is_direct(id_of(ctx), pe)) [[unlikely]] {
    return put_signal_diverted(call, ctx, dest, source, count, width, signal, pe, mode);
  }
  put_signal_member(call, ctx, dest, source, count, width, signal, pe, mode);
}

}  // namespace transom::api

using namespace transom;
using namespace transom::api;

void pshmem_signal_add(uint64_t* sig_addr, uint64_t signal, int pe) {
  send_signal("shmem_signal_add", SHMEM_CTX_DEFAULT, sig_addr, signal, SHMEM_SIGNAL_ADD, pe);
}
TRANSOM_ALIAS(shmem_signal_add);

void pshmem_ctx_signal_add(shmem_ctx_t ctx, uint64_t* sig_addr, uint64_t signal, int pe) {
  send_signal("shmem_ctx_signal_add", ctx, sig_addr, signal, SHMEM_SIGNAL_ADD, pe);
}
TRANSOM_ALIAS(shmem_ctx_signal_add);

void pshmem_signal_set(uint64_t* sig_addr, uint64_t signal, int pe) {
  send_signal("shmem_signal_set", SHMEM_CTX_DEFAULT, sig_addr, signal, SHMEM_SIGNAL_SET, pe);
}
TRANSOM_ALIAS(shmem_signal_set);

void pshmem_ctx_signal_set(shmem_ctx_t ctx, uint64_t* sig_addr, uint64_t signal, int pe) {
  send_signal("shmem_ctx_signal_set", ctx, sig_addr, signal, SHMEM_SIGNAL_SET, pe);
}
TRANSOM_ALIAS(shmem_ctx_signal_set);

uint64_t pshmem_signal_fetch(const uint64_t* sig_addr) {
  note_caller();
  return receiving("shmem_signal_fetch", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::wait);
    check_words(runtime, "sig_addr", sig_addr, 1, sizeof *sig_addr);
    if (HeldOperations* held = runtime.context().held()) [[unlikely]] {
      held->hurry();
    }
    // Programs poll with this call, so it must serve other PEs.
    let_others_work(runtime.local().progress());
    // Acquire: pairs with the release of the signal's update.
    const auto load = [&] { return __atomic_load_n(sig_addr, __ATOMIC_ACQUIRE); };
    uint64_t value = load();
    const PendingPuts* puts = runtime.pending_puts();
    // A neighbour's process_vm_writev may have written only a part of the word.
    while (puts != nullptr && !(puts->await(sig_addr) && load() == value)) {
      let_others_work(runtime.local().progress());
      value = load();
    }
    if (--fetches_until_look == 0)
      watch_fetches("shmem_signal_fetch", sig_addr, runtime.local().pe(), value);
    return value;
  });
}
TRANSOM_ALIAS(shmem_signal_fetch);

uint64_t pshmem_signal_wait_until(uint64_t* sig_addr, int cmp, uint64_t cmp_value) {
  note_caller();
  return wait_for_value("shmem_signal_wait_until", watch_one(sig_addr, cmp, cmp_value, "sig_addr"));
}
TRANSOM_ALIAS(shmem_signal_wait_until);
