// A peer that serves nothing delays only what is addressed to it.
#include <future>

#include "transport/checks.h"
#include "transport/contract.h"
#include "transport/pause.h"

namespace transom::test {
namespace {

TEST_P(Contract, NonblockingCallsNeedNoAnswerNotEvenToConnect) {
  Job job = start(2);
  const std::vector<std::byte> data = pattern(large(), 1);
  Context& context = job[0].context();
  {
    const Pause pause(job, 1);
    context.put(in_heap(64), data.data(), data.size(), 1, Mode::nonblocking);
    context.fence();
    context.put_signal(in_heap(8), data.data(), 8, {in_heap(0), 1, SignalOp::add}, 1,
                       Mode::nonblocking);
  }
  // The origin makes no further call.
  ASSERT_TRUE(eventually([&] { return job[1].word(0) == 1; }));
  EXPECT_TRUE(same(job[1].heap(64, data.size()), data));
  job.finish();
}

TEST_P(Contract, APausedPeerHoldsUpNoOtherThreadAndNoOtherPeer) {
  Job job = start(3);
  std::unique_ptr<Context> shared = job[0].local().open_context(true);
  const std::vector<std::byte> data = pattern(large(), 1);
  std::vector<std::byte> back(large());
  // So that the next transfer to PE 1 needs no set-up, and takes every staging slot.
  shared->get(back.data(), in_heap(0), back.size(), 1, Mode::blocking);
  std::future<void> held;
  {
    const Pause pause(job, 1);
    shared->put(in_heap(0), data.data(), data.size(), 1, Mode::nonblocking);
    held = std::async(std::launch::async, [&] { shared->quiet(1); });
    shared->put(in_heap(0), data.data(), data.size(), 2, Mode::blocking);
    shared->quiet(2);
    shared->get(back.data(), in_heap(0), back.size(), 2, Mode::blocking);
    EXPECT_TRUE(same(back, data));
  }
  held.get();
  EXPECT_TRUE(same(job[1].heap(0, data.size()), data));
  shared.reset();
  job.finish();
}

}  // namespace
}  // namespace transom::test
