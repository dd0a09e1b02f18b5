#include "transport/socket/handshake.h"

#include <bit>

namespace transom {

uint64_t keyed_hash(const Secret& secret, std::span<const uint64_t> words) {
  std::array<uint64_t, 4> v{secret[0] ^ 0x736f6d6570736575, secret[1] ^ 0x646f72616e646f6d,
                            secret[0] ^ 0x6c7967656e657261, secret[1] ^ 0x7465646279746573};
  const auto mix = [](uint64_t& sum, uint64_t& other, int turn) {
    sum += other;
    other = std::rotl(other, turn) ^ sum;
  };
  const auto stir = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      mix(v[0], v[1], 13);
      v[0] = std::rotl(v[0], 32);
      mix(v[2], v[3], 16);
      mix(v[0], v[3], 21);
      mix(v[2], v[1], 17);
      v[2] = std::rotl(v[2], 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    v[3] ^= word;
    stir(2);
    v[0] ^= word;
  };
  for (const uint64_t word : words) absorb(word);
  absorb(uint64_t{words.size_bytes()} << 56);
  v[2] ^= 0xff;
  stir(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t proof_of(const Secret& secret, const Greeting& greeting, const Hello& hello) {
  return keyed_hash(
      secret,
      std::array<uint64_t, 8>{greeting.nonce, hello.nonce, hello.version, hello.subject, hello.kind,
                              static_cast<uint64_t>(hello.from), static_cast<uint64_t>(hello.to),
                              keyed_hash(secret, hello.payload)});
}

// hello.proof already covers the other fields. The two proofs hash inputs of different lengths, so
// neither can be replayed as the other.
uint64_t proof_of(const Secret& secret, const Hello& hello, Verdict verdict) {
  return keyed_hash(secret, std::array{hello.nonce, hello.proof, static_cast<uint64_t>(verdict)});
}

}  // namespace transom
