#include "channel/ring_channel.h"

namespace transom {

void Neighbour::deliver(uint64_t group, Inbox* inbox) {
  const MessageRing::Slot& slot = reader.slot();
  if (inbox == nullptr || slot.group != group) inbox = inboxes.find(slot.group).get();
  reader.take([&](std::span<const std::byte> bytes) {
    if (slot.size == MessageRing::Slot::ready) return inbox->add_ready();
    inbox->begin(slot.signature, bytes.size());
    if (!bytes.empty()) inbox->store(bytes);
  });
}

RingChannel::RingChannel(Neighbour& neighbour, uint64_t group)
    : Channel(group, neighbour.pe, false), neighbour_(neighbour) {
  const auto lock = neighbour.lock();
  inbox_ = neighbour.inboxes.find(group);
}

RingChannel::~RingChannel() {
  const auto lock = neighbour_.lock();
  neighbour_.inboxes.release(group_);
}

Task::Status RingChannel::advance(uint64_t signature) {
  bool moved = false;
  if (must_post_ || has_output() || has_input()) {
    const auto lock = neighbour_.lock();
    moved = write(neighbour_.writer, signature, MessageRing::longest_fragment);
    if (has_output() && !neighbour_.is_wanted.load(std::memory_order_relaxed)) {
      neighbour_.is_wanted.store(true, std::memory_order_relaxed);
    }
    post(signature);
    for (; has_input(); moved = true) neighbour_.deliver(group_, inbox_.get());
  }
  if (is_done()) return Task::Status::finished;
  return moved ? Task::Status::moved : Task::Status::waiting;
}

bool RingChannel::abandon() {
  const auto lock = neighbour_.lock();
  stop();
  return true;
}

bool RingChannel::has_refused() {
  const auto lock = neighbour_.lock();
  return inbox_->is_posted() && inbox_->has_backlog();
}

}  // namespace transom
