// The frames that PEs exchange. All PEs of a job have one byte order.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "memory/segment.h"
#include "transport/transport.h"

namespace transom {

enum class Kind : uint8_t {
  // Requests. Both ends number them from 1, and the target executes them in order.
  put,     // payload: the data
  get,     // payload: the length, as uint64_t
  atomic,  // payload: AtomicBody
  flush,   // does nothing but request a reply
  // Answers a request, and confirms that all earlier requests are done. Payload: the result.
  reply,

  // Rendezvous, one fragment at a time. The origin's payload is an Offer.
  rts_pull,  // ready to send: read it from this lease
  rts_push,  // ready to send: lease me a buffer to write to
  rtr_req,   // ready to receive: write it to this lease
  rtr,       // ready to receive, the answer to rts_push; payload: Offer
  ats,       // acknowledgement to the sender: the source is free
  done,      // the data is in place, or the status says why not
  // There is no ATP (acknowledgement of put) frame: the RDMA write's immediate data serves as one.

  control,  // payload: a message of the control plane
};

enum class Status : uint8_t {
  ok,
  bad_range,
  no_memory,
  copy_failed,
  no_slot,  // of a fragment, which the origin then moves in messages
};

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

// Opaque to all but the staging pool that issued the id.
enum class FragmentId : uint32_t {};

struct Offer {
  FragmentId id;
  uint32_t size;
  LentPlace place;
};

// Only puts and replies may have more than small_payload; longer transfers are split.
inline constexpr size_t max_payload = 4 * MiB;
inline constexpr size_t small_payload = 256;
// The target buffers the data of a get from its GPU until the reply is sent. So such gets are
// limited in size, and an origin issues one only while less than the window is outstanding.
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
