// Streams of small operations, which their thread appends to batches while another sends those.
#include "transport/appender.h"
#include "transport/contract.h"

namespace transom::test {
namespace {

TEST_P(Contract, TheEndOfAStreamLeavesWithNoFurtherCall) {
  Job job = start(2);
  {
    Appender appender(job[0]);
    uint64_t sum = 0;
    // The progress thread ends the stream at each pause, and races with the next append.
    for (const int count : {1, 20, 1, 3000, 1, 1, 100, 2}) {
      for (int i = 0; i < count; ++i, ++sum) appender.add(0, 1);
      ASSERT_TRUE(eventually([&] { return job[1].word(0) == sum; })) << job[1].word(0);
    }
  }
  job.finish();
}

TEST_P(Contract, AFenceOrAQuietClosesTheBatch) {
  Job job = start(2);
  {
    Appender appender(job[0]);
    const bool is_mapped = job[0].local().transport_to(1) == "shm";
    for (const bool fences : {true, false}) {
      EXPECT_TRUE(eventually([&] {
        for (int i = 0; i < 50; ++i) appender.add(0, 1);
        return appender.is_open(1) != is_mapped;
      }));
      fences ? appender.context().fence() : appender.context().quiet();
      EXPECT_FALSE(appender.is_open(1));
    }
  }
  job.finish();
}

TEST_P(Contract, ThreadsMayRaceOverASession) {
  Job job = start(2);
  std::unique_ptr<Context> shared = job[0].local().open_context(true);
  in_parallel(3, [&](int thread) {
    for (uint64_t round = 1; round <= 300; ++round) {
      thread == 0 ? shared->stop_session() : shared->start_session();
      if (round % 10 == 0) shared->put(in_heap(8), &round, sizeof round, 1, Mode::blocking);
    }
  });
  shared->stop_session();
  const uint64_t last = 7;
  shared->put(in_heap(16), &last, sizeof last, 1, Mode::blocking);
  EXPECT_TRUE(eventually([&] { return job[1].word(16) == last; }));
  shared.reset();
  job.finish();
}

}  // namespace
}  // namespace transom::test
