/* Part of shmemx.h in C++: what templates.h does, for the nonblocking collectives. */
#ifndef TRANSOM_NONBLOCKING_TEMPLATES_H
#define TRANSOM_NONBLOCKING_TEMPLATES_H

extern "C++" {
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
}

#endif
