// The frames that PEs exchange. All PEs of a job have one byte order.
#pragma once

#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "memory/segment.h"
#include "transport/transport.h"

namespace transom {

enum class Kind : uint8_t {
  // Requests, which the target executes in order. They travel in batches, among WordRequests.
  put,           // payload: the data
  get,           // payload: the length, as uint64_t
  put_blocks,    // payload: BlocksBody, and the blocks side by side
  get_blocks,    // payload: BlocksBody
  items,         // payload: items for a queue; or nothing, which returns a credit
  end_of_batch,  // both ends number the batches from 1

  // Payload: the next bytes of what gets and atomics have fetched. Or with a bad status nothing,
  // and the subject is the number of bytes that will not come.
  results,
  reply,  // confirms that a batch and all earlier ones are done

  // Rendezvous, one fragment at a time. The origin's payload is an Offer.
  //   put by pull: rts_pull, the target reads, ats if asked for, the target copies, done
  //   put by push: rts_push, rtr, the origin writes, the target copies, done
  //   get:         rtr_req, the target copies and writes
  rts_pull,  // ready to send: read it from this lease
  rts_push,  // ready to send: lease me a buffer to write to
  rtr_req,   // ready to receive: write it to this lease
  rtr,       // ready to receive, the answer to rts_push; payload: Offer
  ats,       // acknowledgement to the sender: the source is free
  done,      // the data is in place, or the status says why not
  // There is no ATP (acknowledgement of put) frame: the RDMA write's immediate data serves as one.

  // The messages of collectives.
  group,     // the subject is the group of the next fragment
  fragment,  // the subject is the signature of the sender's call; payload: the data
  ready,     // a receive for a long message of the group in the subject is posted

  // Between two PEs that have no connection, by way of a third. The subject is TunnelEnds.
  tunnel,        // payload: the next bytes of their stream
  tunnel_query,  // asks for an acknowledgement
  tunnel_ack,    // payload: how many bytes have arrived, as uint64_t

  control,  // payload: a message of the control plane
};

inline bool is_request(Kind kind) { return kind < Kind::results; }
inline bool is_offer(Kind kind) { return kind >= Kind::rts_pull && kind <= Kind::rtr_req; }
inline bool is_tunnelled(Kind kind) { return kind >= Kind::tunnel && kind <= Kind::tunnel_ack; }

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
  uint8_t wants_reply = 0;  // in end_of_batch; and in rts_pull, whose reply is an ats
  uint32_t size = 0;        // of the payload
  // The offset in `segment`; in items, the queue; in a reply, the batch; in rtr, ats and done, the
  // fragment.
  uint64_t subject = 0;

  Address address() const { return {segment, subject}; }
};

inline Header request_header(Kind kind, Address address) {
  return {.kind = kind, .segment = address.segment, .subject = address.offset};
}

// An operation on one aligned word of host memory has a short form without a Header: this, then the
// operand unless it is a fetch, then what a compare-swap compares with. A put of a word is a swap
// that fetches nothing, and a get of one is a fetch.
class WordRequest {
 public:
  // The first byte. Its top bit tells it from a Kind.
  struct Code {
    static constexpr unsigned count = 128;

    constexpr Code(AtomicOp op, size_t width, bool fetches)
        : bits(0x80 | (fetches ? 0x20 : 0) | std::countr_zero(width) << 3 | static_cast<int>(op)) {}
    constexpr explicit Code(uint8_t bits) : bits(bits) {}

    static constexpr bool starts(std::byte first) { return first >= std::byte{0x80}; }

    constexpr AtomicOp op() const { return static_cast<AtomicOp>(bits & 7); }
    constexpr size_t width() const { return size_t{1} << (bits >> 3 & 3); }
    constexpr bool fetches() const { return (bits & 0x20) != 0; }
    constexpr bool is_small_add() const { return (bits & 0x40) != 0; }

    // Of the whole request.
    constexpr size_t size() const {
      if (op() == AtomicOp::fetch || is_small_add()) return 8;
      return op() == AtomicOp::compare_swap ? 24 : 16;
    }

    uint8_t bits;
  };

  WordRequest() = default;
  // No address has more than 48 bits, so no offset has.
  WordRequest(Code code, Address word)
      : bits_(code.bits | static_cast<uint64_t>(word.segment) << 8 | word.offset << 16) {}

  // Counting is what programs do most, so a small add that fetches nothing takes half the room: its
  // operand has the top 16 bits, and its offset counts words.
  static bool fits_small_add(Code code, Address word, uint64_t operand) {
    const uint64_t mask = code.width() == 8 ? UINT64_MAX : UINT32_MAX;
    return code.op() == AtomicOp::add && !code.fetches() && ((operand + 0x8000) & mask) <= 0xffff &&
           word.offset / code.width() <= UINT32_MAX;
  }
  static WordRequest small_add(Code code, Address word, uint64_t operand) {
    return {Code(code.bits | 0x40), {word.segment, word.offset / code.width() | operand << 32}};
  }
  uint64_t small_add_index() const { return static_cast<uint32_t>(offset()); }
  int64_t small_add_operand() const { return static_cast<int64_t>(bits_) >> 48; }

  Code code() const { return Code(static_cast<uint8_t>(bits_)); }
  SegmentId segment() const { return static_cast<SegmentId>(bits_ >> 8); }
  uint64_t offset() const { return bits_ >> 16; }

  // Whether only the offsets differ.
  bool is_like(WordRequest other) const { return ((bits_ ^ other.bits_) & 0xffff) == 0; }

 private:
  uint64_t bits_ = 0;
};

// The remote side of a strided transfer, in bytes.
struct BlocksBody {
  uint64_t stride;
  uint32_t size;
  uint32_t count;
};

// Opaque to all but the staging pool that issued the id.
enum class FragmentId : uint32_t {};

struct Offer {
  FragmentId id;
  uint32_t size;
  LentPlace place;
};

struct TunnelEnds {
  int32_t from;
  int32_t to;
};

inline constexpr size_t max_tunnel_payload = 32 * KiB;

// Of the others, only puts, items, results and fragments may have more than small_payload; longer
// transfers are split.
inline constexpr size_t max_payload = 4 * MiB;
inline constexpr size_t small_payload = 256;
// What one get_blocks may fetch.
inline constexpr size_t max_blocks_result = 1 * KiB;
// The target keeps a copy of small results, and of those from its GPU, until they are sent. So
// gets from a GPU are limited in size, and an origin asks for more results only while it awaits
// less than the window of such copies.
inline constexpr size_t max_gpu_get = 256 * KiB;
inline constexpr size_t result_window = 2 * max_gpu_get;
// The target holds a batch for its GPU, and all that follow, until the copier has done it. While an
// origin awaits such a batch's reply, it sends more only if less than the window is unanswered.
inline constexpr size_t max_gpu_put = 512 * KiB;
inline constexpr size_t held_window = 4 * max_gpu_put;

static_assert(sizeof(Header) == 16 && sizeof(WordRequest) == 8 && sizeof(BlocksBody) == 16 &&
              sizeof(Offer) == 24);
static_assert(std::endian::native == std::endian::little, "a WordRequest starts with its code");

// The payload of a frame whose kind fixes its type.
template <class Body>
Body body_of(std::span<const std::byte> payload) {
  if (payload.size() != sizeof(Body)) {
    fail("it sent a frame of ", payload.size(), " bytes where ", sizeof(Body), " are due");
  }
  return load_unaligned<Body>(payload.data());
}

}  // namespace transom
