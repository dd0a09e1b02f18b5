// The frames that PEs exchange. All PEs of a job have one byte order.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "memory/segment.h"
#include "transport/rdma.h"

namespace transom {

enum class Kind : uint8_t {
  // Requests. Both ends number them from 1, and the target executes them in order.
  put,     // payload: the data
  get,     // payload: the length, as uint64_t
  atomic,  // payload: AtomicBody
  flush,   // does nothing, so that there is something to answer
  call,    // connection set-up; the payload is not the protocol's business
  // Answers a request, and tells that all before it are done. Payload: the result.
  reply,

  // Rendezvous, one fragment at a time. The origin's payload is an Offer.
  rts_pull,  // ready to send: read it from this lease
  rts_push,  // ready to send: lend me a place
  rtr_req,   // ready to receive: write it to this lease
  rtr,       // ready to receive, the answer to rts_push; payload: Offer
  ats,       // acknowledgement to the sender: the source is free
  done,      // the data is in place, or the status says why not
  // ATP, the acknowledgement that data was put, is no frame: it is the notice on the write itself.

  note,       // needs no answer; the payload is not the protocol's business
  farewell,   // the sender is ending before its time; payload: why, as text
  dismissal,  // the sender is cutting us off; payload: why, as text
  goodbye,    // the sender will make no more requests
};

enum class Status : uint8_t { ok, bad_range, no_memory, copy_failed };

struct Header {
  Kind kind;
  Status status = Status::ok;
  SegmentId segment{};
  uint8_t wants_reply = 0;
  uint32_t size = 0;  // of the payload
  // The offset in `segment`; in a reply, the request's number; in rtr, ats and done, the fragment.
  uint64_t subject = 0;

  Address address() const { return {segment, subject}; }
};

inline Header request_header(Kind kind, Address address) {
  return {.kind = kind, .segment = address.segment, .subject = address.offset};
}

struct AtomicBody {
  uint64_t operand;
  uint64_t compare;
  uint32_t op;
  uint32_t width;
};

// Only the staging pool that issued one looks inside it.
enum class FragmentId : uint32_t {};

struct Offer {
  FragmentId id;
  uint32_t size;
  LentPlace place;
};

// Only puts and replies may have more than small_payload; longer transfers are split.
inline constexpr size_t max_payload = 4 * MiB;
inline constexpr size_t small_payload = 256;
// The target holds a copy of what is got from its GPU until that is sent. So such gets are short,
// and an origin makes another only while it awaits less than the window.
inline constexpr size_t max_gpu_get = 256 * KiB;
inline constexpr size_t gpu_get_window = 2 * max_gpu_get;

static_assert(sizeof(Header) == 16 && sizeof(AtomicBody) == 24 && sizeof(Offer) == 24);

// The payload of a frame whose kind fixes its type.
template <class Body>
Body body_of(std::span<const std::byte> payload) {
  if (payload.size() != sizeof(Body)) {
    fail("it sent a frame of ", payload.size(), " bytes where ", sizeof(Body), " are due");
  }
  return load_unaligned<Body>(payload.data());
}

}  // namespace transom
