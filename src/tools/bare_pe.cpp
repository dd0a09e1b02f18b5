#include "tools/bare_pe.h"

#include <future>
#include <utility>

namespace transom {

BarePe::BarePe(Bootstrap& bootstrap, const Settings& settings, size_t heap_size)
    : local_(
          bootstrap, settings, no_statics_, LocalPe::Watching::peers_in_use, job_,
          [](LocalPe&, const std::string&) {}, [](Ending) { return false; }) {
  together(bootstrap, [&] {
    local_.prepare_growth(SegmentId::heap, {0, heap_size});
    local_.commit_growth(SegmentId::heap, {0, heap_size});
  });
}

// TCP would go on for minutes over a link that drops only the large packets.
void run_with_patience(LocalPe& local, int pe, const std::function<void()>& steps) {
  const std::chrono::seconds patience(3 * local.settings().peer_timeout);
  auto running = std::async(std::launch::async, steps);
  for (uint64_t begun = 0; running.wait_for(patience) == std::future_status::timeout;) {
    const uint64_t now_begun = local.counters()[Counter::rendezvous];
    if (std::exchange(begun, now_begun) != now_begun) continue;
    local.abandon(pe, concat("no answer within ", Seconds{patience}));
    break;
  }
  running.get();
}

}  // namespace transom
