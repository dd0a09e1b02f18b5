#include "tools/pair_check.h"

#include <algorithm>
#include <future>

#include "base/error.h"
#include "rma/context.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

// Three blocks: source, read-back, and put target. A failed peer's put may arrive late.
constexpr size_t block_size = pair_check_heap / 3;

// The median time over 50 ms of calls, in microseconds. The first call connects, and is untimed.
template <class Operation>
double time_of(Operation&& operation) {
  constexpr size_t fewest = 3;
  operation();
  std::vector<Clock::duration> times;
  for (const auto end = Clock::now() + 50ms; times.size() < fewest || Clock::now() < end;) {
    const auto start = Clock::now();
    operation();
    times.push_back(Clock::now() - start);
  }
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::nth_element(times.begin(), middle, times.end());
  return std::chrono::duration<double, std::micro>(*middle).count();
}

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
  result.latency =
      time_of([&] { context->get(returned.data(), there, sizeof(uint64_t), pe, Mode::blocking); });

  result.reached = PairStep::large_transfers;
  for (size_t i = 0; i < block_size; ++i) sent[i] = static_cast<std::byte>(i % 251 + pe);
  result.bandwidth = block_size / time_of([&] {
                       context->put(there, sent.data(), block_size, pe, Mode::nonblocking);
                       context->quiet();
                     });
  context->get(returned.data(), there, block_size, pe, Mode::blocking);
  result.reached = PairStep::comparing;
  if (!std::ranges::equal(sent, returned)) fail("what was put came back changed");
  result.reached = PairStep::done;
}

}  // namespace

PairResult check_pair(LocalPe& local, int pe, Clock::duration patience, std::string& cause) {
  PairResult result;
  auto steps = std::async(std::launch::async, [&] { take_steps(local, pe, result); });
  // TCP would go on for minutes over a link that drops only the large packets.
  if (steps.wait_for(patience) == std::future_status::timeout) {
    local.abandon(pe, concat("no answer within ", Seconds{patience}));
  }
  try {
    steps.get();
  } catch (const Error& error) {
    cause = error.what();
  }
  return result;
}

}  // namespace transom
