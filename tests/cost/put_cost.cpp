// Makes small puts over the verbs double, for callgrind to count. The double joins only the PEs of
// one process, and a process has one runtime, so the target is a bare Node on another thread.
#include <shmem.h>

#include <cstdio>
#include <future>
#include <thread>

#include "bootstrap/agreement.h"
#include "core/mapped.h"
#include "core/process.h"
#include "core/runtime.h"
#include "double/double.h"
#include "route/node.h"
#include "transport/board.h"

namespace transom {
namespace {

// A burst fits the send queue, so no put waits for the device.
constexpr long bursts = 20;
constexpr long burst = 250;

test::Board& board() {
  static test::Board shared(2);
  return shared;
}

std::unique_ptr<Node> start_target() {
  static test::BoardBootstrap bootstrap(board(), 1);
  return std::make_unique<Node>(
      bootstrap, agree_on_settings(bootstrap), static_data(), Teams::control_size(),
      Node::Watching::job, [](Node&, const std::string&) { std::abort(); },
      [](Ending) { return false; });
}

// Returns whether every put arrived.
template <class Put>
bool make_puts(shmem_ctx_t context, long* words, const long* arrived, long tag, Put put) {
  for (long round = tag; round < tag + bursts; ++round) {
    for (long i = 0; i < burst; ++i) put(words + i, round * burst + i);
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
  const std::unique_ptr<Node> target = starting.get();
  // shmem_malloc would wait for the target.
  for (Node* node : {&runtime().node(), target.get()}) {
    node->prepare_growth(SegmentId::heap, {0, 2 * MiB});
    node->commit_growth(SegmentId::heap, {0, 2 * MiB});
  }
  ContextTable::publish_limits(runtime().node());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* words = reinterpret_cast<long*>(mapped_table.heap_base);
  const auto* arrived = reinterpret_cast<long*>(target->memory()[SegmentId::heap].base());
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  if (shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) != 0) return EXIT_FAILURE;
  shmem_ctx_char_p(context, reinterpret_cast<char*>(words), 0, 1);  // connects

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
