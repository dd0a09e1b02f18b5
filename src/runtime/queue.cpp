#include "runtime/queue.h"

#include <algorithm>

#include "rma/context.h"

namespace transom {
namespace {

// One buffer on its way, one being handled, and two to spare for a member that is late.
constexpr size_t credits = 4;

// A message of 64 KiB costs well under a nanosecond for each word. In a large team the buffers are
// smaller, so that those being filled take about 1 MiB together.
size_t buffer_size_for(int members, size_t item_size) {
  const size_t size = std::clamp<size_t>(1 * MiB / static_cast<size_t>(members), 256, 64 * KiB);
  return std::max<size_t>(size / item_size, 1) * item_size;
}

}  // namespace

Queue::Queue(Team& team, Context& context, Mailbox& mailbox, uint64_t number, size_t item_size,
             Handler handler)
    : team_(team),
      context_(context),
      mailbox_(mailbox),
      number_(number),
      item_size_(item_size),
      buffer_size_(buffer_size_for(team.size(), item_size)),
      handler_(std::move(handler)),
      rooms_(static_cast<size_t>(team.size())),
      outboxes_(rooms_.size()) {
  // Each member's items, and the credits for ours.
  mailbox.open(number, buffer_size_, 2 * credits * rooms_.size());
}

bool Queue::push(const void* item, int rank) {
  Room& room = rooms_[rank];
  const bool is_full = room.next != nullptr && room.next == room.end;
  if (is_full) seal(rank);
  if (room.next == nullptr) {
    Outbox& outbox = outboxes_[rank];
    outbox.filling = mailbox_.borrow(number_);
    room = {outbox.filling.bytes.get(), outbox.filling.bytes.get() + buffer_size_};
    if (!std::exchange(outbox.listed, true)) filling_.push_back(rank);
    pushed_ = true;
  }
  std::memcpy(std::exchange(room.next, room.next + item_size_), item, item_size_);
  return is_full;
}

void Queue::seal(int rank) {
  Outbox& outbox = outboxes_[rank];
  outbox.filling.size = std::exchange(rooms_[rank], {}).next - outbox.filling.bytes.get();
  ++unhandled_;
  if (rank == team_.rank()) {
    arrived_.push_back({0, team_.pe(), std::move(outbox.filling)});
  } else {
    outbox.full.push_back(std::move(outbox.filling));
    send(rank);
  }
}

void Queue::send(int rank) {
  Outbox& outbox = outboxes_[rank];
  while (outbox.sent < std::min(credits, outbox.full.size())) {
    const ItemBuffer& items = *std::next(outbox.full.begin(), static_cast<long>(outbox.sent++));
    context_.send_items(QueueTag::of(number_, drains_), {items.bytes.get(), items.size},
                        team_.world_pe(rank));
  }
}

void Queue::take(Delivery delivery) {
  const int rank = team_.rank_of(delivery.pe);
  const size_t size = delivery.items.size;
  if (rank < 0 || size % item_size_ != 0 || (size == 0 && outboxes_[rank].sent == 0)) {
    fail("PE ", delivery.pe, " has sent a message that does not fit its queue");
  }
  if (size == 0) {
    Outbox& outbox = outboxes_[rank];
    mailbox_.recycle(number_, std::move(outbox.full.front()));
    outbox.full.pop_front();
    --outbox.sent;
    --unhandled_;
    send(rank);
  } else if (QueueTag::drains(delivery.tag) == static_cast<uint8_t>(drains_ + 1)) {
    early_.push_back(std::move(delivery));
  } else {
    arrived_.push_back(std::move(delivery));
  }
}

bool Queue::handle() {
  const size_t count = arrived_.size();
  for (size_t i = 0; i < count; ++i) {
    Delivery delivery = std::move(arrived_.front());
    arrived_.pop_front();
    handler_(delivery.items.bytes.get(), delivery.items.size / item_size_,
             team_.rank_of(delivery.pe));
    mailbox_.recycle(number_, std::move(delivery.items));
    if (delivery.pe == team_.pe()) {
      --unhandled_;
    } else {
      context_.send_items(QueueTag::of(number_, drains_), {}, delivery.pe);
    }
  }
  return count != 0;
}

void Queue::flush() {
  std::erase_if(filling_, [this](int rank) {
    if (!outboxes_[rank].full.empty()) return false;
    outboxes_[rank].listed = false;
    seal(rank);
    return true;
  });
}

std::optional<int> Queue::unsettled_rank() const {
  const auto found =
      std::ranges::find_if(outboxes_, [](const Outbox& outbox) { return !outbox.full.empty(); });
  return found != outboxes_.end() ? std::optional<int>(found - outboxes_.begin()) : std::nullopt;
}

void Queue::end_drain() {
  ++drains_;
  std::ranges::move(early_, std::back_inserter(arrived_));
  early_.clear();
}

}  // namespace transom
