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

TEST_P(Contract, AThreadsContextWorksWhileAnotherThreadHasTheEnginesLock) {
  Job job = start(2);
  std::unique_ptr<Context> own = job[0].local().open_context(false, ContextUser::one_thread);
  const std::vector<std::byte> data = pattern(large(), 1);
  std::vector<std::byte> back(large());
  own->get(back.data(), in_heap(0), back.size(), 1, Mode::blocking);
  {
    // Over verbs, all contexts share the slots through which a staged heap is reached.
    std::optional<Pause> lock_holder;
    if (job[0].local().transport_to(1) != "verbs" ||
        job[1].local().grant_at(job[1].heap(0, 1).data()) != Grant::staged) {
      lock_holder.emplace(job, 0);
    }
    own->put(in_heap(0), data.data(), data.size(), 1, Mode::nonblocking);
    own->fence();
    own->put(in_heap(large()), data.data(), 8, 1, Mode::blocking);
    own->quiet();
    own->get(back.data(), in_heap(0), back.size(), 1, Mode::blocking);
  }
  EXPECT_TRUE(same(back, data));
  own.reset();
  job.finish();
}

TEST_P(Contract, AThreadsNonblockingTransfersGoOnWhileItComputes) {
  Job job = start(2);
  // Eight of them are more than a socket holds.
  const size_t size = job[0].local().transport_to(1) == "tcp" ? MiB : 8 * KiB;
  const std::vector<std::byte> data = pattern(size, 1);
  for (uint64_t round = 1; round <= 3; ++round) {
    const auto own = job[0].local().open_context(false, ContextUser::one_thread);
    own->put(in_heap(8), data.data(), 8, 1, Mode::blocking);
    {
      const Pause target(job, 1);
      for (int i = 0; i < 8; ++i) own->put(in_heap(8), data.data(), size, 1, Mode::nonblocking);
      own->put_signal(in_heap(8), data.data(), size, {in_heap(0), round, SignalOp::set}, 1,
                      Mode::nonblocking);
    }
    ASSERT_TRUE(eventually([&] { return job[1].word(0) == round; }));
    EXPECT_TRUE(same(job[1].heap(8, size), data));
    if (job[0].local().transport_to(1) != "tcp") continue;
    own->get(job[0].heap(0, 8).data(), in_heap(0), 8, 1, Mode::nonblocking);
    EXPECT_TRUE(eventually([&] { return job[0].word(0) == round; }));
  }
  // The lasting socket and one more: a context takes over those of the one before.
  EXPECT_LE(job[0].count(Counter::connections), 2U);
  job.finish();
}

}  // namespace
}  // namespace transom::test
