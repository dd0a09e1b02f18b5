#include "rma/burst_detector.h"

#include <algorithm>
#include <utility>

#include "progress/engine.h"

namespace transom {

using namespace std::chrono_literals;

BurstVerdict BurstDetector::begin(Clock::time_point now, bool waited, bool in_session) {
  const Clock::duration gap = now - ended_;
  begun_ = now;
  waited |= std::exchange(interrupted_, false);
  // An operation that had to await a peer's answer comes later than this: the peer too must send.
  if (waited || (!in_session && gap > std::max<Clock::duration>(1us, send_time_ / 2))) {
    repeats_ = length_ == last_length_ && gap < 1ms ? repeats_ + 1 : 0;
    last_length_ = std::exchange(length_, 0);
    ++bursts_;
  }
  length_ = std::min(length_ + 1, longest_short_burst + 1);
  if (length_ > longest_short_burst) return verdict_ = BurstVerdict::stream;
  if (in_session) return verdict_ = BurstVerdict::hold;

  // A loop that has made the same short burst three times, such as a put, a fence and a flag, is
  // likely to again. All of it then leaves in one packet.
  if (repeats_ >= 2 && last_length_ > 1 && last_length_ <= longest_short_burst &&
      length_ <= last_length_) {
    return verdict_ = length_ < last_length_ ? BurstVerdict::hold : BurstVerdict::send_all;
  }
  if (waited || gap > 2 * pause) return verdict_ = BurstVerdict::send;
  if (sends_due_ == 0) return verdict_ = BurstVerdict::hold;
  --sends_due_;
  return verdict_ = BurstVerdict::send;
}

void BurstDetector::end(Clock::time_point now) {
  ended_ = now;
  // It rises slowly, since a thread may have been preempted.
  if (verdict_ == BurstVerdict::send) {
    send_time_ = std::min<Clock::duration>(now - begun_, 2 * send_time_ + 100ns);
  }
}

void BurstDetector::hold(bool as_stream) {
  streaming_ |= as_stream;
  if (std::exchange(holding_, true)) return;
  held_since_ = last_sent_ = begun_;
  next_review_ = begun_ + pause;
}

BurstDetector::Review BurstDetector::review(Clock::time_point now, bool grown, size_t batches) {
  // The operations of a stream are not timed one by one.
  if (streaming_ ? !grown : now - ended_ >= pause) {
    release(now);
    return Review::release;
  }
  // The longer a stream has lasted, the less a delay of its end matters.
  next_review_ =
      now + std::clamp<Clock::duration>((now - held_since_) / 2, pause, ProgressEngine::tick);
  // An operation must not wait for the end of a stream to other PEs. But batches that leave before
  // they are full may take only a tenth of the time.
  const auto sends = send_time_ * static_cast<Clock::rep>(batches);
  if (now - last_sent_ < std::max<Clock::duration>(1ms, 10 * sends)) return Review::keep;
  last_sent_ = now;
  return Review::send;
}

void BurstDetector::release(Clock::time_point now) {
  constexpr unsigned least_penalty = 4;
  constexpr unsigned most_penalty = 4096;
  if (!std::exchange(holding_, false) || std::exchange(streaming_, false)) return;
  if (now - ended_ < pause / 2) {
    penalty_ = std::max(penalty_ / 2, least_penalty);
  } else {
    sends_due_ = penalty_ = std::min(4 * penalty_, most_penalty);
  }
}

}  // namespace transom
