#include "collective/flag_wait.h"

namespace transom {

void FlagWait::end_long_wait() { long_wait_.reset(); }

std::string FlagWait::describe() const {
  return monitor_.describe_wait(pe_, [this] { return arrived(); });
}

void FlagWait::review(Clock::duration waited) {
  // Taken out, so that an error also ends the long wait.
  std::unique_ptr<GroupMonitor::LongWait> wait = std::move(long_wait_);
  const uint64_t seen = load_flag(flag_);
  if (seen == value_) return;
  if (std::exchange(suspect_, seen) != seen || !wait) suspect_since_ = waited;
  if (!wait) wait = std::make_unique<GroupMonitor::LongWait>(monitor_, pe_);

  // The kernel may write a flag byte by byte, so a wrong signature counts only if it persists.
  constexpr std::chrono::milliseconds settling_time{100};
  if ((seen & always_set) != 0 && ((seen ^ value_) & sequence_bits) == 0 &&
      waited - suspect_since_ > settling_time) {
    wait->report_mismatch();
  }
  wait->review(waited);
  long_wait_ = std::move(wait);
}

}  // namespace transom
