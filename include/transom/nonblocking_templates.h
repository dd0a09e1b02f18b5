/* Part of shmemx.h in C++: what templates.h does, for the nonblocking collectives. */
#ifndef TRANSOM_NONBLOCKING_TEMPLATES_H
#define TRANSOM_NONBLOCKING_TEMPLATES_H

extern "C++" {
template <class Dest, class Source>
TRANSOM_INLINE int shmemx_broadcast_nb(shmem_team_t team, Dest* dest, const Source* source,
                                       size_t nelems, int PE_root, shmemx_req_h* request) {
  return shmemx_broadcastmem_nb(team, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                                PE_root, request);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmemx_collect_nb(shmem_team_t team, Dest* dest, const Source* source,
                                     size_t nelems, shmemx_req_h* request) {
  return shmemx_collectmem_nb(team, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                              request);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmemx_fcollect_nb(shmem_team_t team, Dest* dest, const Source* source,
                                      size_t nelems, shmemx_req_h* request) {
  return shmemx_fcollectmem_nb(team, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                               request);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmemx_alltoall_nb(shmem_team_t team, Dest* dest, const Source* source,
                                      size_t nelems, shmemx_req_h* request) {
  return shmemx_alltoallmem_nb(team, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                               request);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmemx_alltoalls_nb(shmem_team_t team, Dest* dest, const Source* source,
                                       ptrdiff_t dst, ptrdiff_t sst, size_t nelems,
                                       shmemx_req_h* request) {
  typedef typename transom_detail::Word<transom_detail::Element<Dest, Source>::size>::type Word;
  static_assert(sizeof(Dest) == sizeof(Word),
                "shmemx_alltoalls_nb takes elements of 1, 2, 4, 8 or 16 bytes; use "
                "shmem_alltoalls, or pack the elements for shmemx_alltoall_nb");
  return shmemx_alltoalls_nb(team, transom_detail::as<Word>(dest), transom_detail::as<Word>(source),
                             dst, sst, nelems, request);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmemx_sum_reduce_nb(shmem_team_t team, Dest* dest, const Source* source,
                                        size_t nreduce, shmemx_req_h* request) {
  return shmemx_sum_reduce_nb(team, transom_detail::as<Number>(dest),
                              transom_detail::as<Number>(source), nreduce, request);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmemx_prod_reduce_nb(shmem_team_t team, Dest* dest, const Source* source,
                                         size_t nreduce, shmemx_req_h* request) {
  return shmemx_prod_reduce_nb(team, transom_detail::as<Number>(dest),
                               transom_detail::as<Number>(source), nreduce, request);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmemx_sum_inscan_nb(shmem_team_t team, Dest* dest, const Source* source,
                                        size_t nelems, shmemx_req_h* request) {
  return shmemx_sum_inscan_nb(team, transom_detail::as<Number>(dest),
                              transom_detail::as<Number>(source), nelems, request);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmemx_sum_exscan_nb(shmem_team_t team, Dest* dest, const Source* source,
                                        size_t nelems, shmemx_req_h* request) {
  return shmemx_sum_exscan_nb(team, transom_detail::as<Number>(dest),
                              transom_detail::as<Number>(source), nelems, request);
}
}

#endif
