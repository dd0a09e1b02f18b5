// The one budget for the memory of a PE's batches.
#include <future>

#include "transport/appender.h"
#include "transport/checks.h"
#include "transport/pause.h"
#include "transport/setup.h"

namespace transom::test {
namespace {

class BatchBudget : public CleanTest {
 protected:
  static constexpr size_t budget = 64 * KiB;

  static Job start(int pes) {
    return {pes, [](Settings& settings, int pe) {
              with::tcp().configure(settings, pe);
              settings.batch_memory = budget;
            }};
  }
};

TEST_F(BatchBudget, HoldsForAnyNumberOfPeers) {
  constexpr int pes = 12;
  constexpr uint64_t adds = 4000;
  Job job = start(pes);
  {
    Appender appender(job[0]);
    size_t most = 0;
    for (uint64_t i = 0; i < adds * (pes - 1); ++i) {
      appender.add(0, 1 + static_cast<int>(i % (pes - 1)));
      most = std::max(most, job[0].local().batch_memory().used());
    }
    appender.context().quiet();
    EXPECT_LE(most, budget + pes * BatchMemory::smallest);
    EXPECT_LE(job[0].local().batch_memory().used(), budget / 2 + BatchMemory::smallest);
    for (int pe = 1; pe < pes; ++pe) EXPECT_EQ(job[pe].word(0), adds);
  }
  job.finish();
}

TEST_F(BatchBudget, APausedTargetPushesBackAndHoldsUpNoOther) {
  Job job = start(3);
  const std::vector<std::byte> data = pattern(4 * KiB, 1);
  job[0].context().put(in_heap(0), data.data(), data.size(), 1, Mode::blocking);
  job[0].context().quiet();
  // Far more than a socket's buffers hold.
  constexpr size_t puts = 8 * KiB;
  std::future<void> held;
  {
    const Pause pause(job, 1);
    held = std::async(std::launch::async, [&] {
      for (size_t i = 0; i < puts; ++i) {
        job[0].context().put(in_heap(0), data.data(), data.size(), 1, Mode::blocking);
      }
    });
    EXPECT_EQ(held.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
    EXPECT_LE(job[0].local().batch_memory().used(), budget + 2 * Batch::copy_limit);
    Appender other(job[0]);
    for (int i = 0; i < 1000; ++i) other.add(0, 2);
    other.context().quiet();
    EXPECT_EQ(job[2].word(0), 1000U);
  }
  held.get();
  job.finish();
}

}  // namespace
}  // namespace transom::test
