// What a reduction computes, without its C type.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace transom {

enum class ReduceOp : uint8_t { bit_and, bit_or, bit_xor, max, min, sum, prod };

enum class Element : uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  real32,
  real64,
  long_real,
  complex32,  // two real32
  complex64,
  long_complex,
};

constexpr size_t element_count = static_cast<size_t>(Element::long_complex) + 1;

template <class Type>
consteval Element element_of() {
  if constexpr (std::is_integral_v<Type>) {
    const Element narrowest = std::is_signed_v<Type> ? Element::int8 : Element::uint8;
    return static_cast<Element>(static_cast<int>(narrowest) + std::countr_zero(sizeof(Type)));
  } else if constexpr (std::is_same_v<Type, long double>) {
    return Element::long_real;
  } else if constexpr (std::is_floating_point_v<Type>) {
    return sizeof(Type) == sizeof(float) ? Element::real32 : Element::real64;
  } else if constexpr (sizeof(Type) == 2 * sizeof(long double)) {
    return Element::long_complex;
  } else {
    static_assert(sizeof(Type) == 2 * sizeof(float) || sizeof(Type) == 2 * sizeof(double));
    return sizeof(Type) == 2 * sizeof(float) ? Element::complex32 : Element::complex64;
  }
}

struct Operation {
  ReduceOp op;
  Element element;
};

}  // namespace transom
