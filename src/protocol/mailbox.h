// Where items for remote queues wait between their arrival and their handler. Any thread may use
// it.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/owned.h"

namespace transom {

// Items side by side. The buffers of one queue all have the same room.
struct ItemBuffer {
  std::unique_ptr<std::byte[]> bytes;  // NOLINT(*-avoid-c-arrays): a vector would clear it
  size_t size = 0;
};

// The subject of an items frame: a queue's number, and the low bits of its count of drains.
struct QueueTag {
  static uint64_t of(uint64_t queue, uint8_t drains) { return queue << 8 | drains; }
  static uint64_t queue(uint64_t tag) { return tag >> 8; }
  static uint8_t drains(uint64_t tag) { return static_cast<uint8_t>(tag); }
};

struct Delivery {
  uint64_t tag;
  int pe;
  ItemBuffer items;  // none: the PE returns a credit
};

class Mailbox : Immovable {
 public:
  // Peers that keep to their credits never have more than `most` deliveries here.
  void open(uint64_t queue, size_t room, size_t most);
  void close(uint64_t queue);

  // For a delivery that begins to arrive. Throws if the queue can have no such delivery.
  ItemBuffer reserve(uint64_t tag, size_t size);
  void deliver(Delivery delivery);

  // Relaxed: take() has the lock.
  const std::atomic<bool>& has_mail() const { return has_mail_; }
  std::vector<Delivery> take();

  // Buffers for the queue's own use, and those of deliveries that it has dealt with.
  ItemBuffer borrow(uint64_t queue);
  void recycle(uint64_t queue, ItemBuffer buffer);

 private:
  struct Inbox {
    size_t room;
    size_t most;
    size_t deliveries = 0;
    // malloc would return their pages to the kernel between two uses.
    std::vector<ItemBuffer> spares{};
  };

  static ItemBuffer buffer_of(Inbox& inbox);

  std::mutex mutex_;
  std::map<uint64_t, Inbox> inboxes_;
  std::vector<Delivery> mail_;
  std::atomic<bool> has_mail_ = false;
};

}  // namespace transom
