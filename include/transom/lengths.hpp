// Part of shmemx.hpp: what the functions on spans take, and how they check its lengths.
#pragma once

#include <ranges>

#include "failure.hpp"

namespace shmemx {

template <class Range>
concept contiguous = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range>;

// It outlives the call, as a span or a named container does and a temporary vector does not.
template <class Range>
concept borrowed = contiguous<Range> && std::ranges::borrowed_range<Range>;

namespace detail {

using std::ranges::data;
using std::ranges::size;

TRANSOM_INLINE size_t same_length(const char* call, auto& dest, auto& source, const site& where) {
  const size_t room = size(dest), count = size(source);
  if (room != count) [[unlikely]] {
    fail(where,
         "%s: dest has %zu elements and source has %zu; pass spans of one length, such as "
         "span.first(count)",
         call, room, count);
  }
  return count;
}

// In these two an invalid team has -1 PEs, and is left for the library to report.
TRANSOM_INLINE size_t collected_length(const char* call, shmem_team_t team, auto& dest,
                                       auto& source, const site& where) {
  const size_t room = size(dest), count = size(source);
  const int pes = shmem_team_n_pes(team);
  if (pes > 0 && room != count * static_cast<size_t>(pes)) [[unlikely]] {
    fail(where, "%s: dest has %zu elements, and %d PEs give %zu each; pass a dest of %zu", call,
         room, pes, count, count * static_cast<size_t>(pes));
  }
  return count;
}

TRANSOM_INLINE size_t block_length(const char* call, shmem_team_t team, auto& dest, auto& source,
                                   const site& where) {
  const size_t count = same_length(call, dest, source, where);
  const int pes = shmem_team_n_pes(team);
  if (pes > 0 && count % static_cast<size_t>(pes) != 0) [[unlikely]] {
    fail(where,
         "%s: source has %zu elements, which %d PEs cannot share equally; pass a multiple of %d",
         call, count, pes, pes);
  }
  return count / static_cast<size_t>(pes);
}

}  // namespace detail
}  // namespace shmemx
