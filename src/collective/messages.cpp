#include "collective/messages.h"

#include <algorithm>

namespace transom {

Channel* Messages::channel(int pe) {
  if (pe == Hop::nobody) return nullptr;
  std::unique_ptr<Channel>& channel = opened_[pe];
  if (!channel) channel = channels_.open(static_cast<uint64_t>(monitor_.id()), pe);
  return channel.get();
}

[[gnu::noinline]] Task::Status Messages::advance() {
  try {
    if (!error_) return advance_channels();
  } catch (...) {
    error_ = std::current_exception();
  }
  wind_up();
  return Status::waiting;
}

Task::Status Messages::advance_channels() {
  Status status = Status::waiting;
  for (size_t index = 0; index < busy_.size();) {
    const Status own = busy_[index]->advance(monitor_.signature());
    if (own != Status::waiting) status = Status::moved;
    if (own != Status::finished) {
      ++index;
      continue;
    }
    std::exchange(busy_[index], busy_.back())->is_listed = false;
    busy_.pop_back();
  }
  if (busy_.empty()) {
    long_wait_.reset();
    return Status::finished;
  }
  channels_.make_room();
  return status;
}

// A report takes a while, in which the awaited PE may come. It is then said to have only now come.
std::string Messages::describe() const {
  return monitor_.describe_wait([this] {
    return std::ranges::all_of(busy_, [this](Channel* each) {
      Status status = Status::finished;
      FirstError().attempt([&] { status = each->advance(monitor_.signature()); });
      return status == Status::finished;
    });
  });
}

void Messages::review() {
  if (error_ || busy_.empty()) return;
  try {
    const auto refusing = std::ranges::find_if(busy_, &Channel::has_refused);
    const int pe = (refusing != busy_.end() ? *refusing : busy_.front())->pe();
    if (long_wait_ && long_wait_->pe() != pe) long_wait_.reset();
    if (!long_wait_) long_wait_ = std::make_unique<GroupMonitor::LongWait>(monitor_, pe);
    long_wait_->review(refusing != busy_.end());
  } catch (...) {
    error_ = std::current_exception();
  }
}

// After an error the wait goes on for as long as a stream still sends from the caller's memory.
void Messages::wind_up() {
  long_wait_.reset();
  std::erase_if(busy_, [](Channel* each) { return !(each->is_listed = !each->abandon()); });
  if (busy_.empty()) std::rethrow_exception(std::exchange(error_, nullptr));
}

}  // namespace transom
