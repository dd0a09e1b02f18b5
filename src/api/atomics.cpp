#include "api/atomics.h"

#include "api/arguments.h"
#include "rma/weak_ordering.h"
#include "runtime/objects.h"

namespace transom::api {

void route_atomic(const char* call, shmem_ctx_t ctx, const void* word, const Atomic& atomic,
                  void* old, int pe, Mode mode) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    const bool reads_only = atomic.op == AtomicOp::fetch;
    const char* name = reads_only ? "source" : "dest";
    const Address place =
        target.place(name, word, atomic.width, reads_only ? Use::read : Use::write);
    check_word(runtime, name, word, atomic.width);
    if (mode == Mode::nonblocking) check_not_null("fetch", old);
    if (mode == Mode::nonblocking && runtime.gpus().holds(old)) {
      uint64_t value = 0;
      route_atomic(call, ctx, word, atomic, &value, pe, Mode::blocking);
      return runtime.gpus().copy(old, &value, atomic.width);
    }
    // Read a constant with a get: a NIC fetches by adding 0, which fails on a read-only page.
    if (!runtime.local().memory()[place.segment].writable()) {
      return target.context().get(old, place, atomic.width, target.pe(), mode);
    }
    if (HeldOperations* held = target.context().held()) [[unlikely]] {
      return held->atomic(noted_caller, place, atomic, old, target.pe(), mode);
    }
    target.context().atomic(place, atomic, old, target.pe(), mode);
  });
}

uint64_t watch_fetches(const char* call, const void* word, int pe, uint64_t value) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Progress& progress = runtime.local().progress();
    const bool is_overdue = poll_is_overdue(progress, word, pe, value);
    progress.report(
        [&] {
          return concat(describe_object(runtime, word), " on PE ", pe, " to change; it is ", value);
        },
        is_overdue);
  });
  return value;
}

}  // namespace transom::api
