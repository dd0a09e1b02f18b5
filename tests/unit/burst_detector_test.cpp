// When batches leave, by a clock of the test's own.
#include "rma/burst_detector.h"

#include <gtest/gtest.h>

#include <string>

namespace transom::test {
namespace {

using namespace std::chrono_literals;
using Review = BurstDetector::Review;

class Bursts : public testing::Test {
 protected:
  // Operations `gap` apart, as letters: Sent, held, sent with All others, or part of a stream (~).
  std::string make(int count, Clock::duration gap = 50ns, bool after_wait = false) {
    std::string verdicts;
    for (int i = 0; i < count; ++i) {
      const BurstVerdict verdict = detector.begin(now += gap, after_wait && i == 0, false);
      const bool sends = verdict == BurstVerdict::send || verdict == BurstVerdict::send_all;
      sends ? detector.release(now) : detector.hold(verdict == BurstVerdict::stream);
      detector.end(now += sends ? 5us : 50ns);
      verdicts += "ShA~"[static_cast<int>(verdict)];
    }
    return verdicts;
  }

  std::string make_and_wait(int count) {
    std::string verdicts = make(count, 50ns, true);
    detector.release(now += 1us);
    now += 10us;
    return verdicts;
  }

  // Returns how long the batches were held while the program made no operation.
  Clock::duration idle() {
    const Clock::time_point start = now;
    while (detector.is_holding()) detector.review(now = detector.next_review(), false, 1);
    return now - start;
  }

  BurstDetector detector;
  Clock::time_point now = Clock::time_point{} + 1s;
};

TEST_F(Bursts, ALoneOperationLeavesAtOnce) {
  EXPECT_EQ(make(3, 1ms), "SSS");
  for (int i = 0; i < 5; ++i) EXPECT_EQ(make_and_wait(1), "S");
}

TEST_F(Bursts, ALongOneBecomesAStream) { EXPECT_EQ(make(18), "Shhhhhhhhhhhhhhh~~"); }

TEST_F(Bursts, ARepeatedShortOneLeavesInOnePacket) {
  for (int i = 0; i < 3; ++i) EXPECT_EQ(make_and_wait(3), "Shh");
  EXPECT_EQ(make_and_wait(3), "hhA");
  EXPECT_EQ(make_and_wait(1), "h");
  EXPECT_EQ(make_and_wait(1), "S");
}

TEST_F(Bursts, APredictionDoesNotOutlastAPause) {
  for (int i = 0; i < 5; ++i) make_and_wait(2);
  now += 2ms;
  EXPECT_EQ(make_and_wait(1), "S");
}

TEST_F(Bursts, AProgramThatPollsForEachAnswerIsSeldomKeptWaiting) {
  Clock::duration lost{};
  for (int i = 0; i < 10'000; ++i) {
    make(1, 30us);
    lost += idle();
  }
  EXPECT_LT(lost, 1ms);
}

TEST_F(Bursts, OperationsWithShortComputationsBetweenThemGather) {
  EXPECT_EQ(make(100, 8us), "S" + std::string(99, 'h'));
}

TEST_F(Bursts, AStreamSendsNowAndThenAndSoonAfterItsEnd) {
  make(17);
  const auto sends_in_100_ms = [&](size_t batches) {
    int sends = 0;
    for (const auto end = now + 100ms; now < end;) {
      sends += detector.review(now = detector.next_review(), true, batches) == Review::send ? 1 : 0;
    }
    return sends;
  };
  EXPECT_NEAR(sends_in_100_ms(1), 100, 5);
  EXPECT_NEAR(sends_in_100_ms(1000), 2, 1);
  EXPECT_LE(idle(), 500us);
}

}  // namespace
}  // namespace transom::test
