// How the two ends of a new connection prove that they know the job's secret, without sending it:
// an address that we try may belong to a stranger.
//
//   listener: Greeting{nonce}   caller: Hello{nonce, proof}   listener: Welcome{verdict, proof}
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace transom {

using Secret = std::array<uint64_t, 2>;

// SipHash-2-4 of whole words.
uint64_t keyed_hash(const Secret& secret, std::span<const uint64_t> words);

inline constexpr uint32_t protocol_magic = 0x4d535254;  // "TRSM"
inline constexpr uint32_t protocol_version = 2;

// Only the first two last. For the others the handshake and perhaps a reply are the whole
// conversation.
enum class Purpose : uint32_t {
  link,          // carries messages
  restart,       // joins the tree over which the PEs can start again
  memory,        // the Welcome brings the listener's memfds
  gpu_memory,    // it brings the latest piece of the listener's GPU heap
  exit,          // shmem_global_exit; the verdict is whether the listener can end by itself
  confirm_exit,  // every PE knows of it and can, so the listener is to do that
  knock,         // only shows that a call gets through
  read_word,     // the subject is a place, and the reply is the word there
  read_group,    // the subject is a group's id, and the reply is where the listener stands in it
  hang_report,   // asks for the right to print one; the subject stands for the call
  // These ask for the right to print something once for the whole job.
  staging_notice,
  paging_notice,
  queue_notice,
  report,  // why the job ends
};

inline constexpr size_t purpose_count = static_cast<size_t>(Purpose::report) + 1;

enum class Verdict : uint64_t {
  yes,
  no,
  never,  // the listener has given the caller up for failed
};

struct Greeting {
  uint32_t magic = protocol_magic;
  uint32_t version = protocol_version;
  uint64_t nonce = 0;
};

struct Hello {
  uint32_t version = protocol_version;
  Purpose purpose = Purpose::link;
  int32_t from = 0;
  int32_t to = 0;
  uint64_t subject = 0;
  uint64_t nonce = 0;
  uint64_t proof = 0;
};

struct Welcome {
  Verdict verdict = Verdict::no;
  uint64_t proof = 0;
};

static_assert(sizeof(Greeting) == 16 && sizeof(Hello) == 40 && sizeof(Welcome) == 16);

uint64_t proof_of(const Secret& secret, const Greeting& greeting, const Hello& hello);
uint64_t proof_of(const Secret& secret, const Hello& hello, Verdict verdict);

}  // namespace transom
