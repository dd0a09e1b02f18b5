#include "api/spmd.h"

#include <set>

#include "base/settings.h"

namespace transom::test {
namespace {

// Grows the heap in its smallest steps before any test runs, so that large arrays cross pieces.
class SeveralPieces : public testing::Environment {
  void SetUp() override {
    for (const size_t size : {1 * MiB, 3 * MiB, 5 * MiB, 9 * MiB}) shmem_free(shmem_malloc(size));
  }
};

const testing::Environment* const several_pieces =
    testing::AddGlobalTestEnvironment(new SeveralPieces);

}  // namespace

Data pattern(size_t size, size_t seed) {
  Data bytes(round_up(size, sizeof(uint64_t)));
  uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15;
  for (size_t at = 0; at < size; at += sizeof state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const uint64_t word = state ^ (state >> 32);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

testing::AssertionResult holds(const void* actual, std::span<const uint8_t> expected) {
  if (expected.empty() || std::memcmp(actual, expected.data(), expected.size()) == 0) {
    return testing::AssertionSuccess();
  }
  const auto [wanted, found] =
      std::mismatch(expected.begin(), expected.end(), static_cast<const uint8_t*>(actual));
  if (wanted == expected.end()) return testing::AssertionFailure() << "the bytes arrived late";
  return testing::AssertionFailure()
         << "byte " << wanted - expected.begin() << " of " << expected.size() << " is "
         << int{*found} << ", not " << int{*wanted};
}

const std::vector<size_t>& telling_sizes() {
  static const std::vector<size_t> sizes = [] {
    const Settings defaults;
    std::set<size_t> edges{28, defaults.rendezvous_threshold, defaults.zero_copy_threshold,
                           defaults.staging_size, defaults.staging_size * defaults.staging_depth};
    // Inline data, messages and bounce slots all end at powers of two.
    for (size_t size = 2; size <= 128 * KiB; size *= 2) edges.insert(size);
    std::set<size_t> all;
    for (const size_t edge : edges) all.insert({edge - 1, edge, edge + 1});
    return std::vector(all.begin(), all.end());
  }();
  return sizes;
}

const std::vector<size_t>& typical_sizes() {
  static const std::vector<size_t> sizes{8, 1000, Settings().rendezvous_threshold + 1,
                                         Settings().zero_copy_threshold + 1};
  return sizes;
}

ReversedContext::ReversedContext(long options) {
  if (shmem_team_split_strided(SHMEM_TEAM_WORLD, pes() - 1, -1, pes(), nullptr, 0, &team_) != 0 ||
      shmem_team_create_ctx(team_, options, &ctx_) != 0) {
    throw std::runtime_error("cannot create a context on the reversed world");
  }
}

ReversedContext::~ReversedContext() {
  shmem_ctx_destroy(ctx_);
  shmem_team_destroy(team_);
}

}  // namespace transom::test
