// A group's sends and receives that are under way, as a task. It has finished when all of them
// have. It throws only when none uses its memory any more, since the caller may free that next.
#pragma once

#include <exception>
#include <unordered_map>
#include <vector>

#include "collective/group_monitor.h"

namespace transom {

class Messages final : public Task, Immovable {
 public:
  Messages(Channels& channels, GroupMonitor& monitor)
      : channels_(channels), monitor_(monitor), log_(monitor.log()) {}

  // To a member, by its world number. Null for Hop::nobody.
  Channel* channel(int pe);

  // One of each may be under way on a channel.
  void send(Channel& channel, Ranges from, bool may_wait = false) {
    channel.send(from, may_wait);
    add(channel, 1);
  }
  void receive(Channel& channel, Ranges to) {
    channel.receive(to);
    add(channel, -1);
  }

  // RingChannel's short cuts.
  [[gnu::always_inline]] bool send_now(RingChannel& channel, std::span<const std::byte> bytes) {
    if (!channel.send_now(monitor_.signature(), bytes)) return false;
    log_.count_messages(1);
    return true;
  }
  template <class Use>
  [[gnu::always_inline]] RingChannel::Received receive_now(RingChannel& channel, size_t size,
                                                           Use&& use) {
    const auto received = channel.receive_now(monitor_.signature(), size, use);
    if (received == RingChannel::Received::yes) log_.count_messages(-1);
    if (received == RingChannel::Received::not_yet) channels_.make_room();
    return received;
  }

  Async<> complete() { return Async<>(this); }

  Status advance() override;
  std::string describe() const override;
  void review() override;

 private:
  void add(Channel& channel, int64_t balance) {
    log_.count_messages(balance);
    if (!std::exchange(channel.is_listed, true)) busy_.push_back(&channel);
  }

  Status advance_channels();
  void wind_up();

  Channels& channels_;
  GroupMonitor& monitor_;
  CallLog& log_;
  std::vector<Channel*> busy_;
  std::exception_ptr error_;
  std::unique_ptr<GroupMonitor::LongWait> long_wait_;
  std::unordered_map<int, std::unique_ptr<Channel>> opened_;  // by PE
};

}  // namespace transom
