#include "control/job_state.h"

#include <gtest/gtest.h>

#include <array>

namespace transom::test {
namespace {

TEST(JobState, MovesAsItsTableSays) {
  using enum JobPhase;
  constexpr std::optional<JobPhase> no;
  // The columns are start, say_goodbye, finish, detect_failure, claim_report, announce_abort, exit.
  const std::array<std::pair<JobPhase, std::array<std::optional<JobPhase>, 7>>, 7> table{{
      {finalized, {running, no, no, no, reporting, aborted, exiting}},
      {running, {no, finalizing, finalized, failing, reporting, aborted, exiting}},
      {finalizing, {no, no, finalized, failing, reporting, aborted, exiting}},
      {failing, {no, no, no, no, reporting, aborted, exiting}},
      {reporting, {no, no, no, no, no, aborted, no}},
      {aborted, {no, no, no, no, no, no, no}},
      {exiting, {no, no, no, no, no, aborted, no}},
  }};
  for (const auto& [phase, row] : table) {
    for (size_t event = 0; event < row.size(); ++event) {
      EXPECT_EQ(next_phase(phase, static_cast<JobEvent>(event)), row[event])
          << "phase " << static_cast<int>(phase) << ", event " << event;
    }
  }
}

TEST(JobState, LetsOnlyOneThreadReport) {
  JobState job;
  EXPECT_TRUE(job.apply(JobEvent::start));
  EXPECT_FALSE(job.is_ending());
  EXPECT_TRUE(job.apply(JobEvent::claim_report));
  EXPECT_FALSE(job.apply(JobEvent::claim_report));
  EXPECT_TRUE(job.is_ending());
}

}  // namespace
}  // namespace transom::test
