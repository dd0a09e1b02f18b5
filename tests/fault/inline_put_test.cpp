// Inline puts, on the double, which reports a queue that overflows.
#include "rma/inline_put.h"
#include "transport/checks.h"
#include "transport/machines.h"

namespace transom::test {
namespace {

class InlinePuts : public CleanTest {
 protected:
  // The counters would have every put take the longer way.
  static Job start() {
    return {2, [](Settings& settings, int pe) {
              with::verbs().configure(settings, pe);
              settings.stats = false;
              settings.queue_depth = 16;
            }};
  }

  static InlinePut& open(Job& job) {
    const uint64_t zero = 0;
    InlinePut* opened = nullptr;
    // There is none while the progress thread may still be advancing the context's first put.
    EXPECT_TRUE(eventually([&] {
      job[0].context().put(in_heap(0), &zero, sizeof zero, 1, Mode::blocking);
      return (opened = job[0].context().open_inline_put(in_heap(0), 1)) != nullptr;
    }));
    opened->context = &job;
    opened->overflow = [](const void* from, size_t size, uint64_t offset,
                          const InlineTarget& target) noexcept {
      Job& its_job = *static_cast<Job*>(static_cast<const InlinePut&>(target).context);
      its_job[0].context().put(in_heap(offset), from, size, 1, Mode::blocking);
    };
    return *opened;
  }

  static bool put(Job& job, InlinePut& inline_put, uint64_t word) {
    return inline_put.put(job[0].heap(8 * word, 8).data(), &word, sizeof word);
  }
};

TEST_F(InlinePuts, CarryAStreamThatIsLongerThanTheQueue) {
  Job job = start();
  InlinePut* inline_put = &open(job);
  for (uint64_t word = 1; word < 1000; ++word) {
    // A put that overflows the queue closes it.
    if (!put(job, *inline_put, word)) {
      ASSERT_TRUE(put(job, *(inline_put = &open(job)), word));
    }
  }
  job[0].context().quiet();
  for (uint64_t word = 0; word < 1000; ++word) ASSERT_EQ(job[1].word(8 * word), word);
  job.finish();
}

TEST_F(InlinePuts, TakeOnlySmallPutsWithinTheirPiece) {
  Job job = start();
  InlinePut& inline_put = open(job);
  const std::span heap = job[0].heap(0, job[0].settings().symmetric_size);
  EXPECT_FALSE(inline_put.put(heap.data(), heap.data(), 0));
  EXPECT_FALSE(inline_put.put(heap.data(), heap.data(), KiB));
  EXPECT_FALSE(inline_put.put(&heap.back(), heap.data(), 2));
  EXPECT_FALSE(inline_put.put(&inline_put, heap.data(), 8));
  job.finish();
}

TEST_F(InlinePuts, CloseAtAFenceAndAQuietButNotInASession) {
  Job job = start();
  job[0].context().start_session();
  for (const bool fences : {true, false}) {
    InlinePut& inline_put = open(job);
    EXPECT_TRUE(put(job, inline_put, 1));
    fences ? job[0].context().fence() : job[0].context().quiet();
    EXPECT_FALSE(put(job, inline_put, 1));
  }
  job[0].context().stop_session();
  job.finish();
}

TEST_F(InlinePuts, ThreadsMayRaceOverASession) {
  Job job = start();
  std::unique_ptr<Context> shared = job[0].local().open_context(true);
  in_parallel(3, [&](int thread) {
    for (uint64_t round = 1; round <= 3000; ++round) {
      thread == 0 ? shared->stop_session() : shared->start_session();
      if (round % 100 == 0) shared->put(in_heap(8), &round, sizeof round, 1, Mode::blocking);
    }
  });
  shared->stop_session();
  const uint64_t last = 7;
  shared->put(in_heap(16), &last, sizeof last, 1, Mode::blocking);
  EXPECT_TRUE(eventually([&] { return job[1].word(16) == last; }));
  shared.reset();
  job.finish();
}

TEST_F(InlinePuts, LeaveAFailureToTheQuiet) {
  Job job = start();
  InlinePut& inline_put = open(job);
  verbs_double::fail(verbs_double::Call::post_send, 1);
  EXPECT_TRUE(put(job, inline_put, 1));
  EXPECT_TRUE(mentions(error_of([&] { job[0].context().quiet(); }), "cannot post"));
}

}  // namespace
}  // namespace transom::test
