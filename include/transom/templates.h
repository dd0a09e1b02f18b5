/* Part of shmem.h in C++: the templates that follow no pattern. overloads.h has the others. */
#ifndef TRANSOM_TEMPLATES_H
#define TRANSOM_TEMPLATES_H

extern "C++" {
template <class Dest>
TRANSOM_INLINE void shmem_p(Dest* dest, const typename transom_detail::Identity<Dest>::type& value,
                            int pe) {
  shmem_putmem(dest, __builtin_addressof(value), transom_detail::Element<Dest, Dest>::size, pe);
}
template <class Dest>
TRANSOM_INLINE void shmem_p(shmem_ctx_t ctx, Dest* dest,
                            const typename transom_detail::Identity<Dest>::type& value, int pe) {
  shmem_ctx_putmem(ctx, dest, __builtin_addressof(value), transom_detail::Element<Dest, Dest>::size,
                   pe);
}

/* The empty pack ranks these below a program's own template on (const T*, int). */
template <class Source, class... None>
TRANSOM_INLINE Source shmem_g(const Source* source, int pe, None... none) {
  static_assert(sizeof...(none) == 0, "shmem_g has too many arguments");
  transom_detail::Uninitialized<Source> dest;
  shmem_getmem(&dest, source, transom_detail::Element<Source, Source>::size, pe);
  return static_cast<Source&&>(dest.value);
}
template <class Source, class... None>
TRANSOM_INLINE Source shmem_g(shmem_ctx_t ctx, const Source* source, int pe, None... none) {
  static_assert(sizeof...(none) == 0, "shmem_g has too many arguments");
  transom_detail::Uninitialized<Source> dest;
  shmem_ctx_getmem(ctx, &dest, source, transom_detail::Element<Source, Source>::size, pe);
  return static_cast<Source&&>(dest.value);
}

/* With gaps between the elements, each word of an element takes one exchange. */
template <class Dest, class Source>
TRANSOM_INLINE int shmem_alltoalls(shmem_team_t team, Dest* dest, const Source* source,
                                   ptrdiff_t dst, ptrdiff_t sst, size_t nelems) {
  typedef typename transom_detail::Word<sizeof(Dest)>::type Word;
  constexpr size_t words = sizeof(Dest) / sizeof(Word);
  if (dst == 1 && sst == 1)
    return shmem_alltoallmem(team, dest, source, transom_detail::bytes<Dest, Source>(nelems));
  int status = 0;
  for (size_t word = 0; word < (nelems == 0 ? 1 : words) && status == 0; ++word) {
    status = shmem_alltoalls(
        team, transom_detail::as<Word>(dest) + word, transom_detail::as<Word>(source) + word,
        transom_detail::scaled(dst, words), transom_detail::scaled(sst, words), nelems);
  }
  return status;
}
}

#endif
