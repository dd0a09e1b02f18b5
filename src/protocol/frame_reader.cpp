#include "protocol/frame_reader.h"

#include <algorithm>

namespace transom {
namespace {

bool carries_data(const Header& header) {
  return header.kind == Kind::put || header.kind == Kind::reply;
}

Header checked_header(const std::byte* bytes) {
  const auto header = load_unaligned<Header>(bytes);
  if (header.kind > Kind::control || header.status > Status::no_slot) {
    fail("it sent a frame of no known kind");
  }
  const size_t most = carries_data(header) ? max_payload : small_payload;
  if (header.size > most) fail("it sent a frame of ", header.size, " bytes; the most is ", most);
  return header;
}

}  // namespace

void FrameReader::feed(std::span<const std::byte> bytes) {
  for (bool more = true; more && !bytes.empty();) {
    if (remaining_ > 0) {
      const size_t count = std::min(remaining_, bytes.size());
      if (to_ != nullptr) {
        std::memcpy(to_, bytes.data(), count);
      } else {
        sink_.spill(bytes.first(count));
      }
      bytes = bytes.subspan(count);
      more = landed(count);
      continue;
    }
    if (!gather(bytes, sizeof(Header))) return;
    header_ = checked_header(partial_.data());
    if (header_.size > small_payload) {
      gathered_ = 0;
      to_ = sink_.destination(header_);
      remaining_ = header_.size;
    } else if (gather(bytes, sizeof(Header) + header_.size)) {
      gathered_ = 0;
      more = take_small(partial_.data() + sizeof(Header));
    }
  }
}

bool FrameReader::landed(size_t size) {
  remaining_ -= size;
  if (to_ != nullptr) to_ += size;
  if (remaining_ > 0) return true;
  to_ = nullptr;
  return sink_.take(header_, {});
}

// Returns whether partial_ now holds `wanted` bytes of the frame.
bool FrameReader::gather(std::span<const std::byte>& bytes, size_t wanted) {
  if (gathered_ >= wanted) return true;
  const size_t count = std::min(wanted - gathered_, bytes.size());
  std::copy_n(bytes.begin(), count, partial_.begin() + gathered_);
  bytes = bytes.subspan(count);
  gathered_ += count;
  return gathered_ == wanted;
}

bool FrameReader::take_small(const std::byte* payload) {
  if (!carries_data(header_)) return sink_.take(header_, {payload, header_.size});
  if (std::byte* to = sink_.destination(header_)) {
    store_bytes(to, payload, header_.size);
  } else {
    sink_.spill({payload, header_.size});
  }
  return sink_.take(header_, {});
}

}  // namespace transom
