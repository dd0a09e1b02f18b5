#include "collective/kernels.h"

#include <array>
#include <cstring>
#include <limits>

#include "config.h"

#if defined(TRANSOM_HAVE_SVE)
#include <arm_sve.h>
#include <sys/auxv.h>
#endif

namespace transom {
namespace {

template <class Value>
constexpr bool is_real = std::is_floating_point_v<Value>;

template <class Vector>
requires requires(Vector vector) { vector[0]; }
constexpr bool is_real<Vector> = std::is_floating_point_v<std::decay_t<decltype(Vector{}[0])>>;

// Which of two NaNs an instruction returns depends on the operand order, which the compiler
// chooses. So every NaN result is replaced with one fixed NaN.
template <class Value>
[[gnu::always_inline]] inline void replace_nan(Value& result, const Value& probe) {
  const Value nan = Value{} + std::numeric_limits<float>::quiet_NaN();
  result = probe != probe ? nan : result;  // NOLINT(misc-redundant-expression): true of NaN alone
}

// Operands go by reference: by value, a vector's calling convention would depend on the target.
template <ReduceOp op, class Value>
[[gnu::always_inline]] inline void apply(Value& left, const Value& right) {
  if constexpr (op == ReduceOp::bit_and) left &= right;
  if constexpr (op == ReduceOp::bit_or) left |= right;
  if constexpr (op == ReduceOp::bit_xor) left ^= right;
  if constexpr (op == ReduceOp::max) left = left < right ? right : left;
  if constexpr (op == ReduceOp::min) left = right < left ? right : left;
  if constexpr (op == ReduceOp::sum) left += right;
  if constexpr (op == ReduceOp::prod) left *= right;
  if constexpr (is_real<Value>) {
    replace_nan(left, left);
    // The comparison has dropped a NaN on the right.
    if constexpr (op == ReduceOp::max || op == ReduceOp::min) replace_nan(left, right);
  }
}

// Combines whole `Value`s from `at` on, and returns where they end. It stores `stored` bytes of
// each, and zeroes the rest.
template <ReduceOp op, class Value, size_t stored = sizeof(Value)>
[[gnu::always_inline]] inline size_t combine_values(std::byte* out, const std::byte* left,
                                                    const std::byte* right, size_t size,
                                                    size_t at = 0) {
  for (; at + sizeof(Value) <= size; at += sizeof(Value)) {
    Value one;
    Value other;
    std::memcpy(&one, left + at, sizeof one);
    std::memcpy(&other, right + at, sizeof other);
    apply<op>(one, other);
    std::memcpy(out + at, &one, stored);
    if constexpr (stored < sizeof(Value)) std::memset(out + at + stored, 0, sizeof(Value) - stored);
  }
  return at;
}

// The tail uses one-element vectors, which unlike short integers are not promoted to int.
template <ReduceOp op, class Type, size_t bytes>
[[gnu::always_inline]] inline void combine_vectors(std::byte* out, const std::byte* left,
                                                   const std::byte* right, size_t size) {
  using Vector [[gnu::vector_size(bytes)]] = Type;
  using Lane [[gnu::vector_size(sizeof(Type))]] = Type;
  const size_t tail = combine_values<op, Vector>(out, left, right, size);
  combine_values<op, Lane>(out, left, right, size, tail);
}

template <ReduceOp op, class Type>
void narrow_kernel(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  combine_vectors<op, Type, 16>(out, left, right, size);
}

#if defined(__x86_64__)

// These loops are limited by memory bandwidth, so AVX-512 would gain nothing.
template <ReduceOp op, class Type>
[[gnu::target("avx2")]] void wide_kernel(std::byte* out, const std::byte* left,
                                         const std::byte* right, size_t size) {
  combine_vectors<op, Type, 32>(out, left, right, size);
}

bool has_wide_vectors() { return __builtin_cpu_supports("avx2"); }

#elif defined(TRANSOM_HAVE_SVE)

// apply() for scalable vectors, with the same results. SVE's own maximum and minimum of reals would
// tell the two zeros apart.
template <ReduceOp op, class Type, class Vector>
[[gnu::target("+sve"), gnu::always_inline]] inline Vector apply_scalable(svbool_t lanes,
                                                                         Vector left,
                                                                         Vector right) {
  Vector result;
  if constexpr (op == ReduceOp::bit_and) result = svand_x(lanes, left, right);
  if constexpr (op == ReduceOp::bit_or) result = svorr_x(lanes, left, right);
  if constexpr (op == ReduceOp::bit_xor) result = sveor_x(lanes, left, right);
  if constexpr (op == ReduceOp::max) result = svsel(svcmplt(lanes, left, right), right, left);
  if constexpr (op == ReduceOp::min) result = svsel(svcmplt(lanes, right, left), right, left);
  if constexpr (op == ReduceOp::sum) result = svadd_x(lanes, left, right);
  if constexpr (op == ReduceOp::prod) result = svmul_x(lanes, left, right);
  if constexpr (is_real<Type>) {
    const svbool_t is_nan = svcmpuo(lanes, result, right);
    constexpr Type nan = std::numeric_limits<Type>::quiet_NaN();
    if constexpr (sizeof(Type) == sizeof(float)) result = svdup_f32_m(result, is_nan, nan);
    if constexpr (sizeof(Type) == sizeof(double)) result = svdup_f64_m(result, is_nan, nan);
  }
  return result;
}

// A predicate over bytes serves any element, and covers the tail. SVE needs no alignment.
template <ReduceOp op, class Type>
[[gnu::target("+sve")]] void wide_kernel(std::byte* out, const std::byte* left,
                                         const std::byte* right, size_t size) {
  for (size_t at = 0; at < size; at += svcntb()) {
    const svbool_t lanes = svwhilelt_b8(at, size);
    svst1(lanes, reinterpret_cast<Type*>(out + at),
          apply_scalable<op, Type>(lanes, svld1(lanes, reinterpret_cast<const Type*>(left + at)),
                                   svld1(lanes, reinterpret_cast<const Type*>(right + at))));
  }
}

[[gnu::target("+sve")]] size_t scalable_vector_size() { return svcntb(); }

// On many CPUs these vectors are no longer than NEON's.
bool has_wide_vectors() {
  static const bool has = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0 && scalable_vector_size() > 16;
  return has;
}

#else

template <ReduceOp op, class Type>
constexpr Combine wide_kernel = narrow_kernel<op, Type>;

bool has_wide_vectors() { return false; }

#endif

template <ReduceOp op, class Type>
Combine vector_kernel(Vectors vectors) {
  if (vectors == Vectors::wide) return wide_kernel<op, Type>;
  return narrow_kernel<op, Type>;
}

// x87 numbers have six bytes of padding, which would differ between PEs unless they were zeroed.
template <ReduceOp op>
void long_real_kernel(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  constexpr size_t stored = std::numeric_limits<long double>::digits == 64 ? 10 : sizeof(0.0L);
  combine_values<op, long double, stored>(out, left, right, size);
}

template <class Complex, Combine max_of_parts>
void complex_product(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  combine_values<ReduceOp::prod, Complex>(out, left, right, size);
  max_of_parts(out, out, out, size);  // only normalises the NaNs and the padding
}

__extension__ using Complex32 = _Complex float;
__extension__ using Complex64 = _Complex double;
__extension__ using LongComplex = _Complex long double;

// Signed sums and products use unsigned arithmetic: the bits are equal, and overflow is defined.
template <ReduceOp op, class Signed>
using IntegerFor = std::conditional_t<op == ReduceOp::max || op == ReduceOp::min, Signed,
                                      std::make_unsigned_t<Signed>>;

template <ReduceOp op>
Combine arithmetic_kernel(Element element, Vectors vectors) {
  switch (element) {
    case Element::int8: return vector_kernel<op, IntegerFor<op, int8_t>>(vectors);
    case Element::int16: return vector_kernel<op, IntegerFor<op, int16_t>>(vectors);
    case Element::int32: return vector_kernel<op, IntegerFor<op, int32_t>>(vectors);
    case Element::int64: return vector_kernel<op, IntegerFor<op, int64_t>>(vectors);
    case Element::uint8: return vector_kernel<op, uint8_t>(vectors);
    case Element::uint16: return vector_kernel<op, uint16_t>(vectors);
    case Element::uint32: return vector_kernel<op, uint32_t>(vectors);
    case Element::uint64: return vector_kernel<op, uint64_t>(vectors);
    case Element::real32: return vector_kernel<op, float>(vectors);
    case Element::real64: return vector_kernel<op, double>(vectors);
    case Element::long_real: return long_real_kernel<op>;
    case Element::complex32:
      if (op == ReduceOp::prod)
        return complex_product<Complex32, narrow_kernel<ReduceOp::max, float>>;
      return op == ReduceOp::sum ? vector_kernel<op, float>(vectors) : nullptr;
    case Element::complex64:
      if (op == ReduceOp::prod)
        return complex_product<Complex64, narrow_kernel<ReduceOp::max, double>>;
      return op == ReduceOp::sum ? vector_kernel<op, double>(vectors) : nullptr;
    case Element::long_complex:
      if (op == ReduceOp::prod)
        return complex_product<LongComplex, long_real_kernel<ReduceOp::max>>;
      return op == ReduceOp::sum ? long_real_kernel<op> : nullptr;
  }
  return nullptr;
}

template <ReduceOp op>
Combine bitwise_kernel(Element element, Vectors vectors) {
  switch (element) {
    case Element::int8:
    case Element::uint8: return vector_kernel<op, uint8_t>(vectors);
    case Element::int16:
    case Element::uint16: return vector_kernel<op, uint16_t>(vectors);
    case Element::int32:
    case Element::uint32: return vector_kernel<op, uint32_t>(vectors);
    case Element::int64:
    case Element::uint64: return vector_kernel<op, uint64_t>(vectors);
    default: return nullptr;
  }
}

}  // namespace

Vectors best_vectors() { return has_wide_vectors() ? Vectors::wide : Vectors::narrow; }

// Whole words before single bytes, since most small values are a word or two.
void merge_bytes(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  using Vector [[gnu::vector_size(16)]] = uint64_t;
  size_t at = combine_values<ReduceOp::bit_or, Vector>(out, left, right, size);
  at = combine_values<ReduceOp::bit_or, uint64_t>(out, left, right, size, at);
  combine_values<ReduceOp::bit_or, uint8_t>(out, left, right, size, at);
}

size_t width_of(Element element) {
  static constexpr auto widths =
      std::to_array<uint8_t>({1, 2, 4, 8, 1, 2, 4, 8, 4, 8, sizeof(0.0L), 8, 16, 2 * sizeof(0.0L)});
  static_assert(widths.size() == element_count);
  return widths[static_cast<size_t>(element)];
}

Combine kernel_for(Operation operation, Vectors vectors) {
  const Element element = operation.element;
  switch (operation.op) {
    case ReduceOp::bit_and: return bitwise_kernel<ReduceOp::bit_and>(element, vectors);
    case ReduceOp::bit_or: return bitwise_kernel<ReduceOp::bit_or>(element, vectors);
    case ReduceOp::bit_xor: return bitwise_kernel<ReduceOp::bit_xor>(element, vectors);
    case ReduceOp::max: return arithmetic_kernel<ReduceOp::max>(element, vectors);
    case ReduceOp::min: return arithmetic_kernel<ReduceOp::min>(element, vectors);
    case ReduceOp::sum: return arithmetic_kernel<ReduceOp::sum>(element, vectors);
    case ReduceOp::prod: return arithmetic_kernel<ReduceOp::prod>(element, vectors);
  }
  return nullptr;
}

}  // namespace transom
