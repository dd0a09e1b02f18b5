#include "registration/key_cache.h"

namespace transom {

KeyCache::KeyCache(ControlPlane& control, ConnectionManager& connections,
                   const RegistrationTable& own)
    : connections_(connections) {
  control.handle(ControlKind::keys, [&own](ControlRequest& request) {
    request.reply(Verdict::yes, payload_of(own.describe(value_of<Address>(request.payload()))));
  });
}

std::optional<Piece> KeyCache::find(Peer& owner, Address address) {
  for (auto [known, end] = pieces_.equal_range(owner.pe()); known != end; ++known) {
    if (known->second.contains(address)) return known->second;
  }
  // One question to a peer is open at a time, and it may be another context's.
  Question& question = questions_.try_emplace(owner.pe(), Question{address}).first->second;
  const Address asked = question.address;
  const auto answer =
      connections_.ask(owner, question.reply, ControlKind::keys, 0, payload_of(asked));
  if (!answer) return std::nullopt;
  questions_.erase(owner.pe());
  const auto piece = value_of<Piece>(*answer);
  if (piece.contains(asked)) {
    pieces_.emplace(owner.pe(), piece);
  } else if (asked.segment == address.segment && asked.offset == address.offset) {
    fail(explain_refusal(owner, Status::bad_range));
  }
  return find(owner, address);
}

void KeyCache::forget(SegmentId segment, Interval pages) noexcept {
  std::erase_if(pieces_, [&](const auto& known) {
    const Piece& piece = known.second;
    return piece.segment == segment && !pages.overlap({piece.begin, piece.end}).empty();
  });
  questions_.clear();
  generation_.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace transom
