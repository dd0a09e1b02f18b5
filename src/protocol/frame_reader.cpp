#include "protocol/frame_reader.h"

#include <algorithm>

namespace transom {
namespace {

[[noreturn, gnu::cold]] void refuse_header(const Header& header, size_t most) {
  if (header.kind > Kind::control || header.status > Status::no_slot) {
    fail("it sent a frame of no known kind");
  }
  fail("it sent a frame of ", header.size, " bytes; the most is ", most);
}

// How many bytes the frame that starts `bytes` needs before it can be handled, as far as they tell.
inline size_t size_needed(std::span<const std::byte> bytes) {
  if (WordRequest::Code::starts(bytes[0])) {
    return WordRequest::Code(static_cast<uint8_t>(bytes[0])).size();
  }
  if (bytes.size() < sizeof(Header)) return sizeof(Header);
  const auto header = load_unaligned<Header>(bytes.data());
  const Kind kind = header.kind;
  const bool may_be_large =
      kind == Kind::put || kind == Kind::items || kind == Kind::results || kind == Kind::fragment;
  const size_t most = may_be_large           ? max_payload
                      : kind == Kind::tunnel ? max_tunnel_payload
                                             : small_payload;
  if (kind > Kind::control || header.status > Status::no_slot || header.size > most) {
    refuse_header(header, most);
  }
  return sizeof(Header) + (header.size <= small_payload ? header.size : 0);
}

}  // namespace

void FrameReader::feed(std::span<const std::byte> bytes) {
  for (bool more = true; more && !bytes.empty();) {
    if (remaining_ > 0) {
      more = take_payload(bytes);
    } else if (gathered_ == 0 && size_needed(bytes) <= bytes.size()) {
      more = take_front(bytes);
    } else if (gather(bytes)) {
      std::span<const std::byte> frame(partial_.data(), std::exchange(gathered_, 0));
      more = take_front(frame);
    }
  }
}

bool FrameReader::take_payload(std::span<const std::byte>& bytes) {
  const std::span part = bytes.first(std::min(remaining_, bytes.size()));
  if (to_ != nullptr) {
    copy_bytes(part, to_);
  } else {
    sink_.spill(header_, part);
  }
  bytes = bytes.subspan(part.size());
  return landed(part.size());
}

bool FrameReader::landed(size_t size) {
  remaining_ -= size;
  if (to_ != nullptr) to_ += size;
  if (remaining_ > 0) return true;
  to_ = nullptr;
  return sink_.finish(header_);
}

// Returns whether partial_ now holds all that is needed.
bool FrameReader::gather(std::span<const std::byte>& bytes) {
  for (;;) {
    const size_t needed = gathered_ == 0 ? 1 : size_needed({partial_.data(), gathered_});
    if (gathered_ == needed || bytes.empty()) return gathered_ == needed;
    const size_t count = std::min(needed - gathered_, bytes.size());
    std::copy_n(bytes.begin(), count, partial_.begin() + gathered_);
    bytes = bytes.subspan(count);
    gathered_ += count;
  }
}

inline bool FrameReader::take_front(std::span<const std::byte>& bytes) {
  if (WordRequest::Code::starts(bytes[0])) {
    bytes = bytes.subspan(sink_.take_words(bytes));
    return true;
  }
  const auto header = load_unaligned<Header>(bytes.data());
  bytes = bytes.subspan(sizeof header);
  if (header.size <= small_payload) {
    return sink_.take(header, std::exchange(bytes, bytes.subspan(header.size)).first(header.size));
  }
  header_ = header;
  to_ = sink_.destination(header);
  remaining_ = header.size;
  return true;
}

}  // namespace transom
