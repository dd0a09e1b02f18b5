/* Part of shmem.h in C++: the generic names for any trivially copyable type, and for std::complex.
 *
 * It includes nothing, since a standard header would bring its names and its compile time to every
 * program. Overloads for the standard types win over these templates. So do a program's own
 * templates on (T*, const T*), which is why dest and source have a parameter each. */
#ifndef TRANSOM_TEMPLATES_H
#define TRANSOM_TEMPLATES_H

extern "C++" {
namespace transom_detail {

template <class Type>
struct Identity {
  typedef Type type;
};

template <class One, class Other>
struct Same {
  static constexpr bool value = false;
};
template <class Type>
struct Same<Type, Type> {
  static constexpr bool value = true;
};

template <class Dest, class Source>
struct Element {
  static_assert(!Same<Dest, void>::value,
                "void* has no element size; use the call that counts bytes, such as shmem_putmem");
  static_assert(!Same<Dest, const Dest>::value, "dest is const; pass memory that may be written");
  static_assert(Same<const Dest, const Source>::value,
                "dest and source have different element types; convert the data first");
  static_assert(__is_trivially_copyable(Source) || Same<Source, void>::value,
                "the element type is not trivially copyable, so its bytes mean nothing on another "
                "PE; send a plain struct, or the elements that it holds");
  static constexpr size_t size = sizeof(Dest);
};

/* A product that overflows becomes the largest value, which the library refuses. */
template <class Dest, class Source>
TRANSOM_INLINE size_t bytes(size_t count) {
  constexpr size_t size = Element<Dest, Source>::size;
  return __builtin_expect(count <= SIZE_MAX / size, 1) ? count * size : SIZE_MAX;
}

TRANSOM_INLINE ptrdiff_t scaled(ptrdiff_t stride, size_t factor) {
  ptrdiff_t product = 0;
  if (!__builtin_mul_overflow(stride, factor, &product)) return product;
  return stride < 0 ? PTRDIFF_MIN : PTRDIFF_MAX;
}

/* For a get, since the type need not have a default constructor. */
template <class Type>
union Uninitialized {
  TRANSOM_INLINE Uninitialized() {}
  Type value;
};

/* The widest standard type that divides `size`, since alltoalls has no form for blocks of bytes. */
template <size_t size, size_t lowest_bit = size&(~size + 1)>
struct Word : Identity<long double> {
  static_assert(lowest_bit % sizeof(long double) == 0, "long double has an unusual size");
};
template <size_t size>
struct Word<size, 1> : Identity<uint8_t> {};
template <size_t size>
struct Word<size, 2> : Identity<uint16_t> {};
template <size_t size>
struct Word<size, 4> : Identity<uint32_t> {};
template <size_t size>
struct Word<size, 8> : Identity<uint64_t> {};

template <class To>
TRANSOM_INLINE To* as(void* pointer) {
  return static_cast<To*>(pointer);
}
template <class To>
TRANSOM_INLINE const To* as(const void* pointer) {
  return static_cast<const To*>(pointer);
}

template <class Part, size_t size>
struct ComplexOf {};
template <>
struct ComplexOf<float, 2 * sizeof(float)> : Identity<transom_complexf_t> {};
template <>
struct ComplexOf<double, 2 * sizeof(double)> : Identity<transom_complexd_t> {};

/* The C type of a std::complex, which is known by its members so that <complex> can stay out. */
template <class Dest, class Source>
struct Complex {};
template <class Type, class Part = typename Type::value_type>
auto complex_of(Type* number)
    -> decltype(void(number->real() * conj(*number).imag()), ComplexOf<Part, sizeof(Type)>());
Complex<void, int> complex_of(...);
template <class Type>
struct Complex<Type, Type> : decltype(complex_of(static_cast<Type*>(nullptr))) {};

}  // namespace transom_detail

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

template <class Dest, class Source>
TRANSOM_INLINE void shmem_put(Dest* dest, const Source* source, size_t nelems, int pe) {
  shmem_putmem(dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_put(shmem_ctx_t ctx, Dest* dest, const Source* source, size_t nelems,
                              int pe) {
  shmem_ctx_putmem(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_nbi(Dest* dest, const Source* source, size_t nelems, int pe) {
  shmem_putmem_nbi(dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_nbi(shmem_ctx_t ctx, Dest* dest, const Source* source, size_t nelems,
                                  int pe) {
  shmem_ctx_putmem_nbi(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_get(Dest* dest, const Source* source, size_t nelems, int pe) {
  shmem_getmem(dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_get(shmem_ctx_t ctx, Dest* dest, const Source* source, size_t nelems,
                              int pe) {
  shmem_ctx_getmem(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_get_nbi(Dest* dest, const Source* source, size_t nelems, int pe) {
  shmem_getmem_nbi(dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_get_nbi(shmem_ctx_t ctx, Dest* dest, const Source* source, size_t nelems,
                                  int pe) {
  shmem_ctx_getmem_nbi(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems), pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_signal(Dest* dest, const Source* source, size_t nelems,
                                     uint64_t* sig_addr, uint64_t signal, int sig_op, int pe) {
  shmem_putmem_signal(dest, source, transom_detail::bytes<Dest, Source>(nelems), sig_addr, signal,
                      sig_op, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_signal(shmem_ctx_t ctx, Dest* dest, const Source* source,
                                     size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op,
                                     int pe) {
  shmem_ctx_putmem_signal(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems), sig_addr,
                          signal, sig_op, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_signal_nbi(Dest* dest, const Source* source, size_t nelems,
                                         uint64_t* sig_addr, uint64_t signal, int sig_op, int pe) {
  shmem_putmem_signal_nbi(dest, source, transom_detail::bytes<Dest, Source>(nelems), sig_addr,
                          signal, sig_op, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_put_signal_nbi(shmem_ctx_t ctx, Dest* dest, const Source* source,
                                         size_t nelems, uint64_t* sig_addr, uint64_t signal,
                                         int sig_op, int pe) {
  shmem_ctx_putmem_signal_nbi(ctx, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                              sig_addr, signal, sig_op, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_iput(Dest* dest, const Source* source, ptrdiff_t dst, ptrdiff_t sst,
                               size_t nelems, int pe) {
  shmem_ibput8(dest, source, transom_detail::scaled(dst, sizeof(Dest)),
               transom_detail::scaled(sst, sizeof(Dest)), transom_detail::bytes<Dest, Source>(1),
               nelems, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_iput(shmem_ctx_t ctx, Dest* dest, const Source* source, ptrdiff_t dst,
                               ptrdiff_t sst, size_t nelems, int pe) {
  shmem_ctx_ibput8(ctx, dest, source, transom_detail::scaled(dst, sizeof(Dest)),
                   transom_detail::scaled(sst, sizeof(Dest)),
                   transom_detail::bytes<Dest, Source>(1), nelems, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_ibput(Dest* dest, const Source* source, ptrdiff_t dst, ptrdiff_t sst,
                                size_t bsize, size_t nblocks, int pe) {
  shmem_ibput8(dest, source, transom_detail::scaled(dst, sizeof(Dest)),
               transom_detail::scaled(sst, sizeof(Dest)),
               transom_detail::bytes<Dest, Source>(bsize), nblocks, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_ibput(shmem_ctx_t ctx, Dest* dest, const Source* source, ptrdiff_t dst,
                                ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  shmem_ctx_ibput8(ctx, dest, source, transom_detail::scaled(dst, sizeof(Dest)),
                   transom_detail::scaled(sst, sizeof(Dest)),
                   transom_detail::bytes<Dest, Source>(bsize), nblocks, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_iget(Dest* dest, const Source* source, ptrdiff_t dst, ptrdiff_t sst,
                               size_t nelems, int pe) {
  shmem_ibget8(dest, source, transom_detail::scaled(dst, sizeof(Dest)),
               transom_detail::scaled(sst, sizeof(Dest)), transom_detail::bytes<Dest, Source>(1),
               nelems, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_iget(shmem_ctx_t ctx, Dest* dest, const Source* source, ptrdiff_t dst,
                               ptrdiff_t sst, size_t nelems, int pe) {
  shmem_ctx_ibget8(ctx, dest, source, transom_detail::scaled(dst, sizeof(Dest)),
                   transom_detail::scaled(sst, sizeof(Dest)),
                   transom_detail::bytes<Dest, Source>(1), nelems, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE void shmem_ibget(Dest* dest, const Source* source, ptrdiff_t dst, ptrdiff_t sst,
                                size_t bsize, size_t nblocks, int pe) {
  shmem_ibget8(dest, source, transom_detail::scaled(dst, sizeof(Dest)),
               transom_detail::scaled(sst, sizeof(Dest)),
               transom_detail::bytes<Dest, Source>(bsize), nblocks, pe);
}
template <class Dest, class Source>
TRANSOM_INLINE void shmem_ibget(shmem_ctx_t ctx, Dest* dest, const Source* source, ptrdiff_t dst,
                                ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  shmem_ctx_ibget8(ctx, dest, source, transom_detail::scaled(dst, sizeof(Dest)),
                   transom_detail::scaled(sst, sizeof(Dest)),
                   transom_detail::bytes<Dest, Source>(bsize), nblocks, pe);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmem_broadcast(shmem_team_t team, Dest* dest, const Source* source,
                                   size_t nelems, int PE_root) {
  return shmem_broadcastmem(team, dest, source, transom_detail::bytes<Dest, Source>(nelems),
                            PE_root);
}

template <class Dest, class Source>
TRANSOM_INLINE int shmem_collect(shmem_team_t team, Dest* dest, const Source* source,
                                 size_t nelems) {
  return shmem_collectmem(team, dest, source, transom_detail::bytes<Dest, Source>(nelems));
}

template <class Dest, class Source>
TRANSOM_INLINE int shmem_fcollect(shmem_team_t team, Dest* dest, const Source* source,
                                  size_t nelems) {
  return shmem_fcollectmem(team, dest, source, transom_detail::bytes<Dest, Source>(nelems));
}

template <class Dest, class Source>
TRANSOM_INLINE int shmem_alltoall(shmem_team_t team, Dest* dest, const Source* source,
                                  size_t nelems) {
  return shmem_alltoallmem(team, dest, source, transom_detail::bytes<Dest, Source>(nelems));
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

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmem_sum_reduce(shmem_team_t team, Dest* dest, const Source* source,
                                    size_t nreduce) {
  return shmem_sum_reduce(team, transom_detail::as<Number>(dest),
                          transom_detail::as<Number>(source), nreduce);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmem_prod_reduce(shmem_team_t team, Dest* dest, const Source* source,
                                     size_t nreduce) {
  return shmem_prod_reduce(team, transom_detail::as<Number>(dest),
                           transom_detail::as<Number>(source), nreduce);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmem_sum_inscan(shmem_team_t team, Dest* dest, const Source* source,
                                    size_t nelems) {
  return shmem_sum_inscan(team, transom_detail::as<Number>(dest),
                          transom_detail::as<Number>(source), nelems);
}

template <class Dest, class Source,
          class Number = typename transom_detail::Complex<Dest, Source>::type>
TRANSOM_INLINE int shmem_sum_exscan(shmem_team_t team, Dest* dest, const Source* source,
                                    size_t nelems) {
  return shmem_sum_exscan(team, transom_detail::as<Number>(dest),
                          transom_detail::as<Number>(source), nelems);
}
}

#endif
