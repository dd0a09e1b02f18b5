// The handshake by which both ends of a new connection prove that they know the job's secret. The
// secret is never sent, because an address that we dial may belong to another process.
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
inline constexpr uint32_t protocol_version = 4;

enum class Verdict : uint64_t {
  yes,
  no,
  never,  // the listener has declared the caller failed
};

struct Greeting {
  uint32_t magic = protocol_magic;
  uint32_t version = protocol_version;
  uint64_t nonce = 0;
};

struct Hello {
  uint32_t version = protocol_version;
  uint32_t kind = 0;  // with `subject` and `payload`, the request, as the control plane defines it
  int32_t from = 0;
  int32_t to = 0;
  uint64_t subject = 0;
  std::array<uint64_t, 30> payload{};
  uint64_t nonce = 0;
  uint64_t proof = 0;
};

struct Welcome {
  Verdict verdict = Verdict::no;
  uint64_t proof = 0;
};

static_assert(sizeof(Greeting) == 16 && sizeof(Hello) == 280 && sizeof(Welcome) == 16);

uint64_t proof_of(const Secret& secret, const Greeting& greeting, const Hello& hello);
uint64_t proof_of(const Secret& secret, const Hello& hello, Verdict verdict);

}  // namespace transom
