#include "channel/coalescer.h"

#include <algorithm>

namespace transom {

using namespace std::chrono_literals;

// A stream without a message for this long is over.
constexpr Clock::duration end_of_stream = 50us;

void Coalescer::send(MessageStream& stream, bool may_wait) {
  // The last messages of a stream may wait for the progress thread, so only a long one gains. It
  // outlasts a rare gap, such as that of a sync.
  constexpr Clock::duration long_stream = ProgressEngine::tick;
  constexpr Clock::duration longest_send = 20us;  // unless the thread was preempted
  constexpr size_t enough = 48 * KiB;
  const Clock::time_point now = Clock::now();
  // It grows only while sends would take two thirds of the time.
  stream_time_ -= std::min(stream_time_, 2 * (now - last_send_));
  last_send_ = now;
  if (!may_wait || stream_time_ < long_stream || stream.end() - stream.sent() >= enough) {
    stream.send_buffered();
    last_send_ = Clock::now();
    send_time_ = std::min(last_send_ - now, longest_send);
  } else if (std::ranges::find(held_, &stream) == held_.end()) {
    held_.push_back(&stream);
    if (held_.size() == 1) {
      engine_.summon(2 * end_of_stream);
      engine_.schedule(*this);
      last_send_ = Clock::now();
    }
  }
  stream_time_ = std::min(stream_time_ + send_time_, 16 * long_stream);
}

Task::Status Coalescer::advance() {
  if (!engine_.caller_waits()) {
    if (Clock::now() < last_send_ + end_of_stream) {
      // Each look takes the sender's core for a moment, so a longer stream gets fewer.
      engine_.poll_by(last_send_ + std::max(2 * end_of_stream, stream_time_ / 32));
      return Status::waiting;
    }
    stream_time_ /= 4;  // not 0, since this thread may just have taken the sender's core
  }
  for (MessageStream* stream : std::exchange(held_, {})) stream->send_buffered();
  return Status::finished;
}

}  // namespace transom
