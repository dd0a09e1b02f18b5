#include "protocol/mailbox.h"

#include "base/error.h"

namespace transom {

void Mailbox::open(uint64_t queue, size_t room, size_t most) {
  const std::lock_guard lock(mutex_);
  inboxes_.emplace(queue, Inbox{room, most});
}

void Mailbox::close(uint64_t queue) {
  const std::lock_guard lock(mutex_);
  inboxes_.erase(queue);
}

ItemBuffer Mailbox::buffer_of(Inbox& inbox) {
  ItemBuffer buffer;
  if (inbox.spares.empty()) {
    buffer.bytes.reset(new std::byte[inbox.room]);
  } else {
    buffer.bytes = std::move(inbox.spares.back().bytes);
    inbox.spares.pop_back();
  }
  return buffer;
}

ItemBuffer Mailbox::reserve(uint64_t tag, size_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = inboxes_.find(QueueTag::queue(tag));
  if (found == inboxes_.end()) {
    fail("it pushed to a queue that this PE no longer has; drain a queue before its team ends");
  }
  Inbox& inbox = found->second;
  if (size > inbox.room || ++inbox.deliveries > inbox.most) {
    fail("it sent more items than was agreed");
  }
  ItemBuffer buffer = size == 0 ? ItemBuffer{} : buffer_of(inbox);
  buffer.size = size;
  return buffer;
}

void Mailbox::deliver(Delivery delivery) {
  const std::lock_guard lock(mutex_);
  mail_.push_back(std::move(delivery));
  has_mail_.store(true, std::memory_order_relaxed);
}

std::vector<Delivery> Mailbox::take() {
  if (!has_mail_.load(std::memory_order_relaxed)) return {};
  const std::lock_guard lock(mutex_);
  has_mail_.store(false, std::memory_order_relaxed);
  std::erase_if(mail_, [this](const Delivery& delivery) {
    const auto found = inboxes_.find(QueueTag::queue(delivery.tag));
    if (found != inboxes_.end()) --found->second.deliveries;
    return found == inboxes_.end();
  });
  return std::exchange(mail_, {});
}

ItemBuffer Mailbox::borrow(uint64_t queue) {
  const std::lock_guard lock(mutex_);
  return buffer_of(inboxes_.at(queue));
}

void Mailbox::recycle(uint64_t queue, ItemBuffer buffer) {
  constexpr size_t most_spares = 16;
  const std::lock_guard lock(mutex_);
  std::vector<ItemBuffer>& spares = inboxes_.at(queue).spares;
  if (spares.size() < most_spares) spares.push_back(std::move(buffer));
}

}  // namespace transom
