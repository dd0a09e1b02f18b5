// Part of shmemx.hpp: transfers and collectives on spans, vectors and arrays. Each checks the
// lengths, and then is the call of the same name in shmem.h.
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

}  // namespace detail

TRANSOM_INLINE void put(borrowed auto&& dest, contiguous auto&& source, int pe,
                        detail::site where = {}) {
  shmem_put(detail::data(dest), detail::data(source),
            detail::same_length("shmemx::put", dest, source, where), pe);
}
TRANSOM_INLINE void put(shmem_ctx_t ctx, borrowed auto&& dest, contiguous auto&& source, int pe,
                        detail::site where = {}) {
  shmem_put(ctx, detail::data(dest), detail::data(source),
            detail::same_length("shmemx::put", dest, source, where), pe);
}

TRANSOM_INLINE void put_nbi(borrowed auto&& dest, borrowed auto&& source, int pe,
                            detail::site where = {}) {
  shmem_put_nbi(detail::data(dest), detail::data(source),
                detail::same_length("shmemx::put_nbi", dest, source, where), pe);
}
TRANSOM_INLINE void put_nbi(shmem_ctx_t ctx, borrowed auto&& dest, borrowed auto&& source, int pe,
                            detail::site where = {}) {
  shmem_put_nbi(ctx, detail::data(dest), detail::data(source),
                detail::same_length("shmemx::put_nbi", dest, source, where), pe);
}

TRANSOM_INLINE void get(borrowed auto&& dest, contiguous auto&& source, int pe,
                        detail::site where = {}) {
  shmem_get(detail::data(dest), detail::data(source),
            detail::same_length("shmemx::get", dest, source, where), pe);
}
TRANSOM_INLINE void get(shmem_ctx_t ctx, borrowed auto&& dest, contiguous auto&& source, int pe,
                        detail::site where = {}) {
  shmem_get(ctx, detail::data(dest), detail::data(source),
            detail::same_length("shmemx::get", dest, source, where), pe);
}

TRANSOM_INLINE void get_nbi(borrowed auto&& dest, borrowed auto&& source, int pe,
                            detail::site where = {}) {
  shmem_get_nbi(detail::data(dest), detail::data(source),
                detail::same_length("shmemx::get_nbi", dest, source, where), pe);
}
TRANSOM_INLINE void get_nbi(shmem_ctx_t ctx, borrowed auto&& dest, borrowed auto&& source, int pe,
                            detail::site where = {}) {
  shmem_get_nbi(ctx, detail::data(dest), detail::data(source),
                detail::same_length("shmemx::get_nbi", dest, source, where), pe);
}

TRANSOM_INLINE void put_signal(borrowed auto&& dest, contiguous auto&& source, uint64_t* sig_addr,
                               uint64_t signal, int sig_op, int pe, detail::site where = {}) {
  shmem_put_signal(detail::data(dest), detail::data(source),
                   detail::same_length("shmemx::put_signal", dest, source, where), sig_addr, signal,
                   sig_op, pe);
}
TRANSOM_INLINE void put_signal(shmem_ctx_t ctx, borrowed auto&& dest, contiguous auto&& source,
                               uint64_t* sig_addr, uint64_t signal, int sig_op, int pe,
                               detail::site where = {}) {
  shmem_put_signal(ctx, detail::data(dest), detail::data(source),
                   detail::same_length("shmemx::put_signal", dest, source, where), sig_addr, signal,
                   sig_op, pe);
}

TRANSOM_INLINE void put_signal_nbi(borrowed auto&& dest, borrowed auto&& source, uint64_t* sig_addr,
                                   uint64_t signal, int sig_op, int pe, detail::site where = {}) {
  shmem_put_signal_nbi(detail::data(dest), detail::data(source),
                       detail::same_length("shmemx::put_signal_nbi", dest, source, where), sig_addr,
                       signal, sig_op, pe);
}
TRANSOM_INLINE void put_signal_nbi(shmem_ctx_t ctx, borrowed auto&& dest, borrowed auto&& source,
                                   uint64_t* sig_addr, uint64_t signal, int sig_op, int pe,
                                   detail::site where = {}) {
  shmem_put_signal_nbi(ctx, detail::data(dest), detail::data(source),
                       detail::same_length("shmemx::put_signal_nbi", dest, source, where), sig_addr,
                       signal, sig_op, pe);
}

TRANSOM_INLINE int broadcast(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                             int root, detail::site where = {}) {
  return shmem_broadcast(team, detail::data(dest), detail::data(source),
                         detail::same_length("shmemx::broadcast", dest, source, where), root);
}

// In these two an invalid team has -1 PEs, and is left for the library to report.
TRANSOM_INLINE int fcollect(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                            detail::site where = {}) {
  const size_t room = detail::size(dest), count = detail::size(source);
  const int pes = shmem_team_n_pes(team);
  if (pes > 0 && room != count * static_cast<size_t>(pes)) [[unlikely]] {
    detail::fail(
        where,
        "shmemx::fcollect: dest has %zu elements, and %d PEs give %zu each; pass a dest of %zu",
        room, pes, count, count * static_cast<size_t>(pes));
  }
  return shmem_fcollect(team, detail::data(dest), detail::data(source), count);
}

TRANSOM_INLINE int alltoall(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                            detail::site where = {}) {
  const size_t count = detail::same_length("shmemx::alltoall", dest, source, where);
  const int pes = shmem_team_n_pes(team);
  if (pes > 0 && count % static_cast<size_t>(pes) != 0) [[unlikely]] {
    detail::fail(where,
                 "shmemx::alltoall: source has %zu elements, which %d PEs cannot share equally; "
                 "pass a multiple of %d",
                 count, pes, pes);
  }
  return shmem_alltoall(team, detail::data(dest), detail::data(source),
                        count / static_cast<size_t>(pes));
}

TRANSOM_INLINE int sum_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_sum_reduce(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::sum_reduce", dest, source, where));
}

TRANSOM_INLINE int prod_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                               detail::site where = {}) {
  return shmem_prod_reduce(team, detail::data(dest), detail::data(source),
                           detail::same_length("shmemx::prod_reduce", dest, source, where));
}

TRANSOM_INLINE int min_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_min_reduce(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::min_reduce", dest, source, where));
}

TRANSOM_INLINE int max_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_max_reduce(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::max_reduce", dest, source, where));
}

TRANSOM_INLINE int and_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_and_reduce(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::and_reduce", dest, source, where));
}

TRANSOM_INLINE int or_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                             detail::site where = {}) {
  return shmem_or_reduce(team, detail::data(dest), detail::data(source),
                         detail::same_length("shmemx::or_reduce", dest, source, where));
}

TRANSOM_INLINE int xor_reduce(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_xor_reduce(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::xor_reduce", dest, source, where));
}

TRANSOM_INLINE int sum_inscan(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_sum_inscan(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::sum_inscan", dest, source, where));
}

TRANSOM_INLINE int sum_exscan(shmem_team_t team, borrowed auto&& dest, contiguous auto&& source,
                              detail::site where = {}) {
  return shmem_sum_exscan(team, detail::data(dest), detail::data(source),
                          detail::same_length("shmemx::sum_exscan", dest, source, where));
}

}  // namespace shmemx
