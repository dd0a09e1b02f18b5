#include "transport/verbs/probe.h"

#include <sched.h>

#include <optional>

#include "base/clock.h"
#include "memory/mapping.h"
#include "transport/verbs/queue_pair.h"

namespace transom::verbs {
namespace {

// A queue pair that is connected to itself, and runs one request at a time.
class Loop {
 public:
  explicit Loop(const Rail& rail) : completions_(rail, 1), pair_(rail, completions_, 1) {
    pair_.give_up_soon();
    pair_.connect(pair_.address());
  }

  size_t max_inline() const { return pair_.max_inline(); }

  // Returns what went wrong, if anything did.
  std::optional<std::string> run(WorkRequest request) {
    const bool is_inline =
        request.send.opcode == IBV_WR_RDMA_WRITE && request.buffer.length <= pair_.max_inline();
    request.send.send_flags = IBV_SEND_SIGNALED | (is_inline ? IBV_SEND_INLINE : 0);
    if (const int error = pair_.post(request.linked())) return concat(Errno{error});
    const auto deadline = Clock::now() + std::chrono::seconds(pair_.rail().settings().peer_timeout);
    ibv_wc_status status{};
    while (!completions_.poll([&](const ibv_wc& completion) { status = completion.status; })) {
      if (Clock::now() > deadline) return "it never completed";
      sched_yield();
    }
    if (status == IBV_WC_SUCCESS) return std::nullopt;
    return ibv_wc_status_str(status);
  }

 private:
  CompletionQueue completions_;
  QueuePair pair_;
};

bool binds_window(const Rail& rail, Loop& loop, ibv_mr& parent, std::span<std::byte> range) {
  const Window window(ibv_alloc_mw(rail.domain(), IBV_MW_TYPE_2));
  if (!window) return false;
  const WorkRequest bind = bind_request(*window, parent, range, Right::write);
  if (loop.run(bind)) return false;
  window->rkey = bind.send.bind_mw.rkey;
  return !loop.run(invalidate_request(*window));
}

}  // namespace

Rail::Findings probe_port(const Rail& rail) {
  constexpr unsigned window_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  const bool claims_windows = (rail.limits().device_cap_flags & window_flags) != 0;
  const Mapping memory = map_private(rail.settings().staging_size);
  const auto parent =
      rail.register_memory(memory.range(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                               (claims_windows ? IBV_ACCESS_MW_BIND : 0));
  Loop loop(rail);
  WorkRequest write(IBV_WR_RDMA_WRITE, memory.data(), 1, LocalKey{parent->lkey});
  write.at(reinterpret_cast<uintptr_t>(memory.data() + 1), RemoteKey{parent->rkey});
  if (const auto trouble = loop.run(write)) {
    fail(rail.port().name(), " cannot write to itself: ", *trouble,
         "; check its GID with transom-info");
  }
  return {.has_windows = claims_windows && binds_window(rail, loop, *parent, memory.range()),
          .max_inline = loop.max_inline()};
}

// Soft-RoCE in Linux 7.3 claims on-demand paging, but silently ignores offsets within a page.
bool probe_paging(const Rail& rail) {
  if (!rail.port().pages_on_demand()) return false;
  constexpr std::byte mark{1};
  try {
    const Mapping memory = map_private(4 * KiB);
    std::byte* from = memory.data() + 1;
    std::byte* to = memory.data() + 2;
    *from = mark;
    const auto paged = rail.register_memory(
        memory.range(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ON_DEMAND);
    WorkRequest read(IBV_WR_RDMA_READ, to, 1, LocalKey{paged->lkey});
    read.at(reinterpret_cast<uintptr_t>(from), RemoteKey{paged->rkey});
    return !Loop(rail).run(read) && *to == mark;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace transom::verbs
