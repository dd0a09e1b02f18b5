// Makes small puts over the verbs double, for callgrind to count. The double joins only the PEs of
// one process, and a process has one runtime, so the target is a bare LocalPe on another thread.
#include <shmem.h>

#include <cstdio>
#include <future>
#include <thread>

#include "bootstrap/agreement.h"
#include "double/double.h"
#include "pe/local_pe.h"
#include "runtime/mapped.h"
#include "runtime/process.h"
#include "runtime/runtime.h"
#include "transport/board.h"

namespace transom {
namespace {

constexpr long bursts = 4;
constexpr long burst = 250;

test::Board& board() {
  static test::Board shared(2);
  return shared;
}

std::unique_ptr<LocalPe> start_target() {
  static test::BoardBootstrap bootstrap(board(), 1);
  static JobState job;
  // The exchanges that the other PE's runtime makes first.
  const Settings settings = agree_on_settings(bootstrap).settings;
  return std::make_unique<LocalPe>(
      bootstrap, settings, static_data(), LocalPe::Watching::job, job,
      [](LocalPe&, const std::string&) { std::abort(); }, [](Ending) { return false; });
}

// Returns whether every put arrived.
template <class Put>
bool make_puts(shmem_ctx_t context, long* words, const long* arrived, long tag, Put put) {
  for (long round = tag; round < tag + bursts; ++round) {
    const ContextSlot& slot = slot_for(ContextId{reinterpret_cast<uintptr_t>(context)});
    for (long i = 0; i < burst; ++i) {
      // Under callgrind a stream needs a session, and the progress thread often ends it. These puts
      // are of another function.
      while (slot.open_batches[1] == nullptr) {
        shmem_ctx_int_p(context, reinterpret_cast<int*>(words + burst), 0, 1);
      }
      put(words + i, round * burst + i);
    }
    shmem_ctx_quiet(context);
    for (long i = 0; i < burst; ++i) {
      if (arrived[i] != round * burst + i) return false;
    }
  }
  return true;
}

}  // namespace

std::unique_ptr<Bootstrap> open_bootstrap() {
  return std::make_unique<test::BoardBootstrap>(board(), 0);
}

}  // namespace transom

int main() {
  using namespace transom;
  verbs_double::install({});
  auto starting = std::async(std::launch::async, start_target);
  shmem_init();
  const std::unique_ptr<LocalPe> target = starting.get();
  // shmem_malloc would wait for the target.
  for (LocalPe* local : {&runtime().local(), target.get()}) {
    local->prepare_growth(SegmentId::heap, {0, 2 * MiB});
    local->commit_growth(SegmentId::heap, {0, 2 * MiB});
  }
  ContextTable::publish_limits(runtime().local());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* words = reinterpret_cast<long*>(mapped_table.heap_base);
  const auto* arrived = reinterpret_cast<long*>(target->memory()[SegmentId::heap].base());
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  if (shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) != 0) return EXIT_FAILURE;
  shmem_ctx_session_start(context, SHMEM_CTX_SESSION_BATCH, nullptr, 0);

  const bool right =
      make_puts(context, words, arrived, 1,
                [&](long* to, long value) { shmem_ctx_long_p(context, to, value, 1); }) &&
      make_puts(context, words, arrived, 100, [&](long* to, long value) {
        shmem_ctx_putmem(context, to, &value, sizeof value, 1);
      });
  std::printf("puts=%ld\n", bursts * burst);
  std::fflush(stdout);
  _exit(right && verbs_double::take_violations().empty() ? EXIT_SUCCESS : EXIT_FAILURE);
}
