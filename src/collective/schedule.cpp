#include "collective/schedule.h"

#include <algorithm>
#include <bit>

#include "base/bytes.h"

namespace transom {
namespace {

int cube_of(int count) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(count))); }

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

Hop prefix_hop(int party, int count, int step) {
  const int distance = 1 << step;
  return {.to = party + distance < count ? party + distance : Hop::nobody,
          .from = party >= distance ? party - distance : Hop::nobody};
}

Hop rotation_hop(int party, int count, int step) {
  const int distance = 1 << step;
  return {.to = (party + distance) % count, .from = (party - distance + count) % count};
}

int butterfly_steps(int count) { return doubling_steps(cube_of(count)) + 2; }

ButterflyHop butterfly_hop(int party, int count, int step) {
  const int cube = cube_of(count);
  const bool inside = party < cube;
  const bool last = step == butterfly_steps(count) - 1;
  if (step == 0 || last) {
    const int twin = party ^ cube;
    if (twin >= count) return {};
    return {inside == last ? Hop{.to = twin} : Hop{.from = twin}, last};
  }
  if (!inside) return {};
  const int partner = party ^ (1 << (step - 1));
  return {{partner, partner}, false};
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

bool is_large(size_t size, int count) {
  return size >= std::max(32 * KiB, 2 * KiB * static_cast<size_t>(count));
}

}  // namespace transom
