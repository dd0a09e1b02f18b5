/* Part of shmem.h in C++: how the generic names take any trivially copyable type, and std::complex.
 *
 * It includes nothing, since a standard header would bring its names and its compile time to every
 * program. Overloads for the standard types win over the templates. So do a program's own
 * templates on (T*, const T*), which is why dest and source have a parameter each. */
#ifndef TRANSOM_ELEMENTS_H
#define TRANSOM_ELEMENTS_H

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
template <>
struct ComplexOf<long double, 2 * sizeof(long double)> : Identity<transom_complexld_t> {};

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
}

#endif
