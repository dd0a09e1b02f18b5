// A channel to a neighbour, over the two rings that all groups of the pair share.
#pragma once

#include <mutex>

#include "channel/channel.h"
#include "channel/message_ring.h"

namespace transom {

struct Neighbour : Immovable {
  Neighbour(int pe, MessageRing& out, MessageRing& in, std::atomic<bool>& is_wanted)
      : writer(out), reader(in), pe(pe), is_wanted(is_wanted) {}

  // Over the rings and the inboxes.
  std::unique_lock<std::mutex> lock() {
    return needs_lock ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
  }

  // Moves the next slot to its inbox. `inbox` is that of `group`, and may be null.
  void deliver(uint64_t group, Inbox* inbox);

  MessageRing::Writer writer;
  MessageRing::Reader reader;
  bool needs_lock = false;
  int pe;
  std::atomic<bool>& is_wanted;  // asks it to empty its rings
  Inboxes inboxes;
  std::mutex mutex;
};

class RingChannel final : public Channel {
 public:
  RingChannel(Neighbour& neighbour, uint64_t group);
  ~RingChannel() override;

  Task::Status advance(uint64_t signature) override;
  bool abandon() override;
  bool has_refused() override;

  // Short cuts for a channel with nothing under way, which take a third of the time. If one returns
  // false or `no`, send() or receive() must do the work.
  [[gnu::always_inline]] bool send_now(uint64_t signature, std::span<const std::byte> bytes) {
    if (bytes.size() > MessageRing::longest_fragment) return false;
    const auto lock = neighbour_.lock();
    return neighbour_.writer.add_fragment(group_, signature, bytes);
  }

  bool has_slot() const { return neighbour_.reader.has_slot(); }

  // Calls use(data) with the message where it lies in the ring.
  enum class Received : uint8_t { yes, not_yet, no };
  template <class Use>
  [[gnu::always_inline]] Received receive_now(uint64_t signature, size_t size, Use&& use) {
    MessageRing::Reader& reader = neighbour_.reader;
    if (!reader.has_slot()) return inbox_->has_backlog() ? Received::no : Received::not_yet;
    const auto lock = neighbour_.lock();
    if (inbox_->has_backlog() || (lock && !reader.has_slot())) return Received::no;
    const MessageRing::Slot& slot = reader.slot();
    if (slot.group != group_ || slot.signature != signature || slot.size != size)
      return Received::no;
    reader.take([&](std::span<const std::byte> bytes) { use(bytes.data()); });
    return Received::yes;
  }

 private:
  // Later messages stay in the ring, from where their own receives take them with one copy.
  bool has_input() const {
    return (inbox_->is_posted() || awaits_ready()) && neighbour_.reader.has_slot();
  }

  Neighbour& neighbour_;
};

}  // namespace transom
