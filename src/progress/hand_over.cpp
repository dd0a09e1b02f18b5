#include "progress/hand_over.h"

#include <algorithm>

namespace transom {

void HandOver::note_late_service() {
  constexpr Clock::duration shortest = std::chrono::milliseconds(4);
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  period_ = now - until_ < 4 * period_ ? std::min(2 * period_, 64 * shortest) : shortest;
  until_ = now + period_;
  is_on_ = true;
  sleeper_.allow_muting(true);
}

bool HandOver::may_be_muted() {
  const std::lock_guard lock(mutex_);
  if (is_on_ && Clock::now() >= until_) is_on_ = false;
  const bool may = is_on_ || waits_in_place_ != 0;
  sleeper_.allow_muting(may);
  return may;
}

bool HandOver::take_over() {
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  // A program that goes from one wait straight to the next leaves nothing unread.
  constexpr std::chrono::microseconds short_gap{50};
  constexpr unsigned enough_waits = 8;
  waits_in_a_row_ = now - handed_back_ < short_gap ? waits_in_a_row_ + 1 : 0;
  if (waits_in_a_row_ >= enough_waits) until_ = std::min(until_, now);
  if (now >= until_) return is_on_ = false;
  if (waits_in_place_++ == 0) sleeper_.mute(true);
  return true;
}

void HandOver::hand_back() {
  const std::lock_guard lock(mutex_);
  handed_back_ = Clock::now();
  if (--waits_in_place_ == 0) sleeper_.mute(false);
}

}  // namespace transom
