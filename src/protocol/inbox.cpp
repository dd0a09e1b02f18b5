#include "protocol/inbox.h"

#include <algorithm>

namespace transom {

void Inbox::close() {
  closed_ = true;
  lands_ = false;
  is_posted_.store(false, std::memory_order_relaxed);
  backlog_ = std::vector<std::byte>();
  has_backlog_.store(false, std::memory_order_relaxed);
}

std::optional<uint64_t> Inbox::unclaimed() const {
  if (backlog_.empty()) return std::nullopt;
  return load_unaligned<Fragment>(&backlog_[taken_]).signature;
}

void Inbox::keep(std::span<const std::byte> bytes) {
  if (closed_ || bytes.empty()) return;
  backlog_.insert(backlog_.end(), bytes.begin(), bytes.end());
  has_backlog_.store(true, std::memory_order_relaxed);
}

void Inbox::take_backlog() {
  while (taken_ < backlog_.size()) {
    const auto fragment = load_unaligned<Fragment>(&backlog_[taken_]);
    if (!accepts(fragment)) break;
    taken_ += sizeof fragment;
    const size_t here = std::min(fragment.size, backlog_.size() - taken_);
    copy_bytes(std::span(backlog_).subspan(taken_, here), to_.first.data());
    taken_ += here;
    to_.drop(here);
    // Only the last fragment can be incomplete, and its rest needs no copy.
    lands_ = here < fragment.size;
    if (!lands_ && to_.first.empty()) is_posted_.store(false, std::memory_order_relaxed);
  }
  constexpr size_t most_kept = 128 * KiB;
  if (taken_ == backlog_.size() && backlog_.capacity() > most_kept) {
    backlog_ = std::vector<std::byte>();
    taken_ = 0;
  } else if (2 * taken_ >= backlog_.size()) {
    backlog_.erase(backlog_.begin(), backlog_.begin() + static_cast<ptrdiff_t>(taken_));
    taken_ = 0;
  }
  has_backlog_.store(!backlog_.empty(), std::memory_order_relaxed);
}

std::shared_ptr<Inbox> Inboxes::find(uint64_t group) {
  std::shared_ptr<Inbox>& inbox = inboxes_[group];
  if (!inbox) inbox = std::make_shared<Inbox>();
  return inbox;
}

void Inboxes::release(uint64_t group) {
  if (!find(group)->unclaimed()) inboxes_.erase(group);
}

std::optional<Inboxes::Unclaimed> Inboxes::unclaimed() const {
  for (const auto& [group, inbox] : inboxes_) {
    if (const auto signature = inbox->unclaimed()) return Unclaimed{group, *signature};
  }
  return std::nullopt;
}

}  // namespace transom
