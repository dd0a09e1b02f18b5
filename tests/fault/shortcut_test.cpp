// The shortcut for small puts, on the double, which reports a queue that overflows.
#include "transport/shortcut.h"
#include "transport/checks.h"
#include "transport/machines.h"

namespace transom::test {
namespace {

class Shortcuts : public CleanTest {
 protected:
  // The counters would have every put take the longer way.
  static Job start() {
    return {2, [](Settings& settings, int pe) {
              with::verbs().configure(settings, pe);
              settings.stats = false;
              settings.queue_depth = 16;
            }};
  }

  static Shortcut& open(Job& job) {
    const uint64_t zero = 0;
    job[0].context().put(in_heap(0), &zero, sizeof zero, 1, Mode::blocking);
    return *job[0].context().open_shortcut(in_heap(0), 1);
  }

  static bool put(Job& job, Shortcut& shortcut, uint64_t word) {
    return shortcut.put(job[0].heap(8 * word, 8).data(), &word, sizeof word);
  }
};

TEST_F(Shortcuts, CarryAStreamThatIsLongerThanTheQueue) {
  Job job = start();
  Shortcut& shortcut = open(job);
  for (uint64_t word = 0; word < 1000; ++word) ASSERT_TRUE(put(job, shortcut, word));
  job[0].context().quiet();
  for (uint64_t word = 0; word < 1000; ++word) ASSERT_EQ(job[1].word(8 * word), word);
  job.finish();
}

TEST_F(Shortcuts, TakeOnlySmallPutsWithinTheirPiece) {
  Job job = start();
  Shortcut& shortcut = open(job);
  const std::span heap = job[0].heap(0, job[0].settings().symmetric_size);
  EXPECT_FALSE(shortcut.put(heap.data(), heap.data(), 0));
  EXPECT_FALSE(shortcut.put(heap.data(), heap.data(), KiB));
  EXPECT_FALSE(shortcut.put(&heap.back(), heap.data(), 2));
  EXPECT_FALSE(shortcut.put(&shortcut, heap.data(), 8));
  job.finish();
}

TEST_F(Shortcuts, CloseAtAFenceAQuietAndASession) {
  Job job = start();
  for (const auto step : {&Context::fence, &Context::quiet, &Context::start_session}) {
    Shortcut& shortcut = open(job);
    EXPECT_TRUE(put(job, shortcut, 1));
    (job[0].context().*step)();
    EXPECT_FALSE(put(job, shortcut, 1));
  }
  job[0].context().stop_session();
  job.finish();
}

TEST_F(Shortcuts, OpenAgainAfterThreadsHaveRacedOverASession) {
  Job job = start();
  std::unique_ptr<Context> shared = job[0].node().open_context(true);
  in_parallel(3, [&](int thread) {
    for (uint64_t round = 1; round <= 3000; ++round) {
      thread == 0 ? shared->stop_session() : shared->start_session();
      if (round % 100 == 0) shared->put(in_heap(8), &round, sizeof round, 1, Mode::blocking);
    }
  });
  shared->stop_session();
  // Neither a batch nor its tick is left: a put arrives with no further call.
  const uint64_t last = 7;
  shared->put(in_heap(16), &last, sizeof last, 1, Mode::blocking);
  EXPECT_NE(shared->open_shortcut(in_heap(16), 1), nullptr);
  EXPECT_TRUE(eventually([&] { return job[1].word(16) == last; }));
  shared.reset();
  job.finish();
}

TEST_F(Shortcuts, LeaveAFailureToTheQuiet) {
  Job job = start();
  Shortcut& shortcut = open(job);
  verbs_double::fail(verbs_double::Call::post_send, 1);
  EXPECT_TRUE(put(job, shortcut, 1));
  EXPECT_TRUE(mentions(error_of([&] { job[0].context().quiet(); }), "cannot post"));
}

}  // namespace
}  // namespace transom::test
