#include "tools/bare_pe.h"

#include <future>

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
  if (running.wait_for(patience) == std::future_status::timeout) {
    local.abandon(pe, concat("no answer within ", Seconds{patience}));
  }
  running.get();
}

}  // namespace transom
