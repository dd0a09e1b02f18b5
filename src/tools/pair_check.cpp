#include "tools/pair_check.h"

#include <algorithm>

#include "base/error.h"
#include "rma/context.h"
#include "tools/bare_pe.h"
#include "tools/timing.h"

namespace transom {
namespace {

// Three blocks: source, read-back, and put target. A failed peer's put may arrive late.
constexpr size_t block_size = pair_check_heap / 3;

void take_steps(LocalPe& local, int pe, PairResult& result) {
  local.ping(pe);
  if (pe < local.pe()) {
    result.reached = PairStep::done;
    return;
  }
  const std::unique_ptr<Context> context = local.open_context(false);
  const Address there{SegmentId::heap, 2 * block_size};
  const std::span sent(local.memory()[SegmentId::heap].base(), block_size);
  const std::span returned(sent.data() + block_size, block_size);

  result.reached = PairStep::small_transfers;
  result.latency = time_of(usual_timing_span, [&] {
    context->get(returned.data(), there, sizeof(uint64_t), pe, Mode::blocking);
  });

  result.reached = PairStep::large_transfers;
  for (size_t i = 0; i < block_size; ++i) sent[i] = static_cast<std::byte>(i % 251 + pe);
  result.bandwidth = block_size / time_of(usual_timing_span, [&] {
                       context->put(there, sent.data(), block_size, pe, Mode::nonblocking);
                       context->quiet();
                     });
  context->get(returned.data(), there, block_size, pe, Mode::blocking);
  result.reached = PairStep::comparing;
  if (!std::ranges::equal(sent, returned)) fail("what was put came back changed");
  result.reached = PairStep::done;
}

}  // namespace

PairResult check_pair(LocalPe& local, int pe, std::string& cause) {
  PairResult result;
  try {
    run_with_patience(local, pe, [&] { take_steps(local, pe, result); });
  } catch (const Error& error) {
    cause = error.what();
  }
  return result;
}

}  // namespace transom
