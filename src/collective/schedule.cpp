#include "collective/schedule.h"

#include <algorithm>
#include <bit>

#include "base/bytes.h"

namespace transom {
namespace {

// A party scatters the upper half of its blocks, again and again. Calls halve(first, middle, end)
// for each cut of a range that holds `party`'s block. Returns how many blocks that party received.
template <class Halve>
int scatter_to(int party, int count, Halve&& halve) {
  int held = count;
  for (int first = 0, end = count; end - first > 1;) {
    const int middle = (first + end + 1) / 2;
    halve(first, middle, end);
    if (party == middle) held = end - middle;
    (party < middle ? end : first) = middle;
  }
  return held;
}

}  // namespace

int doubling_steps(int count) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(count - 1)));
}

Hop broadcast_hop(int party, int count, int root, int step) {
  const int distance = 1 << step;
  const int from_root = (party - root + count) % count;
  const Hop around = rotation_hop(party, count, step);
  if (from_root < distance && from_root + distance < count) return {.to = around.to};
  if (from_root >= distance && from_root < 2 * distance) return {.from = around.from};
  return {};
}

Hop rotation_hop(int party, int count, int step) {
  const int distance = 1 << step;
  return {.to = (party + distance) % count, .from = (party - distance + count) % count};
}

AlltoallMethod alltoall_method(int hosts, int most_on_a_host, size_t block) {
  // A block that is longer takes as long as a message of its own.
  constexpr size_t longest_bundled_block = 32 * KiB;
  constexpr size_t longest_bundle = 4 * MiB;
  // Forwarding pays where it saves each PE many short messages.
  constexpr size_t longest_forwarded = 256;
  constexpr int fewest_messages_saved = 32;
  if (hosts == 1 || block > longest_bundled_block) return AlltoallMethod::pairs;
  const auto most = static_cast<size_t>(most_on_a_host);
  const bool bundles = most > 1 && most * most * block <= longest_bundle;
  const int messages = bundles ? hosts / most_on_a_host : hosts * most_on_a_host;
  if (messages >= fewest_messages_saved &&
      (bundles ? most * most : 1) * block <= longest_forwarded) {
    return AlltoallMethod::forwarding;
  }
  return bundles ? AlltoallMethod::agents : AlltoallMethod::pairs;
}

bool scans_along_chain(int count, size_t pieces) {
  return count > 2 && pieces + static_cast<size_t>(count) - 2 <
                          pieces * static_cast<size_t>(doubling_steps(count));
}

std::vector<BlockHop> reduce_scatter_hops(int party, int count) {
  std::vector<BlockHop> hops;
  for (int held = count; held > 1;) {
    const int kept = (held + 1) / 2;
    const int to = (party + kept) % count;
    hops.push_back({{to, (party - kept + count) % count}, {to, held - kept}, {party, held - kept}});
    held = kept;
  }
  return hops;
}

std::vector<BlockHop> allgather_hops(int party, int count) {
  std::vector<BlockHop> hops = reduce_scatter_hops(party, count);
  std::reverse(hops.begin(), hops.end());
  for (BlockHop& each : hops) {
    each = {{each.hop.from, each.hop.to}, each.received, each.sent};
  }
  return hops;
}

// Parties and their blocks are counted from the root here.
std::vector<BlockHop> broadcast_hops(int party, int count, int root) {
  const int own = (party - root + count) % count;
  if (count == 2) return {{broadcast_hop(party, count, root, 0), {0, 2}, {0, 2}}};
  std::vector<BlockHop> hops;
  scatter_to(own, count, [&](int first, int middle, int end) {
    if (own == first) hops.push_back({{.to = middle}, {middle, end - middle}, {}});
    if (own == middle) hops.push_back({{.from = first}, {}, {middle, end - middle}});
  });
  const auto lacking = [count](int receiver, BlockRange blocks) {
    const int held = scatter_to(receiver, count, [](int, int, int) {});
    const int skipped =
        std::clamp(held - (blocks.first - receiver + count) % count, 0, blocks.count);
    return BlockRange{(blocks.first + skipped) % count, blocks.count - skipped};
  };
  for (BlockHop each : allgather_hops(own, count)) {
    each.sent = lacking(each.hop.to, each.sent);
    each.received = lacking(own, each.received);
    if (each.sent.count == 0) each.hop.to = Hop::nobody;
    if (each.received.count == 0) each.hop.from = Hop::nobody;
    hops.push_back(each);
  }
  for (BlockHop& each : hops) {
    for (int* other : {&each.hop.to, &each.hop.from}) {
      if (*other != Hop::nobody) *other = (*other + root) % count;
    }
  }
  return hops;
}

Slice slice_of(size_t size, int party, int count) {
  const size_t lines = round_up(size, cache_line) / cache_line;
  const size_t each = lines / static_cast<size_t>(count);
  const size_t longer = lines % static_cast<size_t>(count);
  const auto start = [&](size_t index) {
    return std::min(size, (index * each + std::min(index, longer)) * cache_line);
  };
  const auto index = static_cast<size_t>(party);
  return {start(index), start(index + 1) - start(index)};
}

// Between two parties a round sends no more bytes, and blocks only save half of the combining.
bool is_large(size_t size, int count) { return size > (count == 2 ? 128 : 16) * KiB; }

}  // namespace transom
