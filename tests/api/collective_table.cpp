#include "api/collective_table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace transom::test {
namespace {

__extension__ using ComplexFloat = _Complex float;
__extension__ using ComplexDouble = _Complex double;
__extension__ using ComplexLongDouble = _Complex long double;

template <class Type>
Type load(const std::byte* bytes) {
  Type value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Sums of small integers and products of powers of two are exact in floating point.
int exact_number(uint64_t random, Op op) {
  constexpr std::array factors{1, -1, 2, -2};
  return op == Op::prod ? factors[random % factors.size()] : static_cast<int>(random % 2001) - 1000;
}

template <class Type>
void make(std::byte* bytes, uint64_t random, Op op) {
  Type value{};
  if constexpr (std::is_integral_v<Type>) {
    // Few factors of two and few zero bits, lest the products and conjunctions of many all be 0.
    if (op == Op::prod) random |= 1;
    if (op == Op::bit_and) random |= random >> 1 | random >> 2;
    if (op == Op::bit_or) random &= random >> 1 & random >> 2;
    value = static_cast<Type>(random);
  } else if constexpr (std::is_floating_point_v<Type>) {
    value = static_cast<Type>(exact_number(random, op));
  } else {
    __real__ value = static_cast<float>(exact_number(random, op));
    __imag__ value = op == Op::prod ? __real__ value * static_cast<float>(random >> 8 & 1)
                                    : static_cast<float>(exact_number(random >> 32, op));
  }
  std::memcpy(bytes, &value, sizeof value);
}

template <class Type>
Type applied(Type left, Type right, Op op) {
  if constexpr (std::is_arithmetic_v<Type>) {
    if (op == Op::max) return std::max(left, right);
    if (op == Op::min) return std::min(left, right);
  }
  if constexpr (std::is_integral_v<Type>) {
    const uint64_t one = static_cast<std::make_unsigned_t<Type>>(left);
    const uint64_t other = static_cast<std::make_unsigned_t<Type>>(right);
    if (op == Op::bit_and) return static_cast<Type>(one & other);
    if (op == Op::bit_or) return static_cast<Type>(one | other);
    if (op == Op::bit_xor) return static_cast<Type>(one ^ other);
    return static_cast<Type>(op == Op::sum ? one + other : one * other);
  } else {
    return op == Op::sum ? left + right : left * right;
  }
}

template <class Type>
void apply(std::byte* left, const std::byte* right, Op op) {
  const Type result = applied(load<Type>(left), load<Type>(right), op);
  std::memcpy(left, &result, sizeof result);
}

template <class Type>
bool equal(const std::byte* one, const std::byte* other) {
  return load<Type>(one) == load<Type>(other);
}

template <class Type>
constexpr ElementType element_type{sizeof(Type), make<Type>, apply<Type>, equal<Type>};

template <class T>
int invoke(int (*function)(shmem_team_t, T*, const T*, size_t), const Arguments& a) {
  return function(a.team, static_cast<T*>(a.dest), static_cast<const T*>(a.source), a.count);
}

template <class T>
int invoke(int (*function)(shmem_team_t, T*, const T*, size_t, int), const Arguments& a) {
  return function(a.team, static_cast<T*>(a.dest), static_cast<const T*>(a.source), a.count,
                  a.root);
}

template <class T>
int invoke(int (*function)(shmem_team_t, T*, const T*, ptrdiff_t, ptrdiff_t, size_t),
           const Arguments& a) {
  return function(a.team, static_cast<T*>(a.dest), static_cast<const T*>(a.source), a.dest_stride,
                  a.source_stride, a.count);
}

template <class T>
void invoke(void (*function)(T*, const T*, int, int, int, int, T*, long*), const Arguments& a) {
  static std::array<T, SHMEM_REDUCE_MIN_WRKDATA_SIZE> work;
  function(static_cast<T*>(a.dest), static_cast<const T*>(a.source), static_cast<int>(a.count),
           a.set.start, a.set.log_stride, a.set.size, work.data(), a.set.sync);
}

void invoke(decltype(&shmem_collect32) function, const Arguments& a) {
  function(a.dest, a.source, a.count, a.set.start, a.set.log_stride, a.set.size, a.set.sync);
}

void invoke(decltype(&shmem_broadcast32) function, const Arguments& a) {
  function(a.dest, a.source, a.count, a.root, a.set.start, a.set.log_stride, a.set.size,
           a.set.sync);
}

void invoke(decltype(&shmem_alltoalls32) function, const Arguments& a) {
  function(a.dest, a.source, a.dest_stride, a.source_stride, a.count, a.set.start, a.set.log_stride,
           a.set.size, a.set.sync);
}

template <class T, class... Numbers>
int invoke_nb(int (*function)(shmem_team_t, T*, const T*, Numbers...), const Arguments& a,
              shmemx_req_h* request) {
  auto* dest = static_cast<T*>(a.dest);
  const auto* source = static_cast<const T*>(a.source);
  if constexpr (sizeof...(Numbers) == 2) return function(a.team, dest, source, a.count, request);
  if constexpr (sizeof...(Numbers) == 3)
    return function(a.team, dest, source, a.count, a.root, request);
  if constexpr (sizeof...(Numbers) == 4) {
    return function(a.team, dest, source, a.dest_stride, a.source_stride, a.count, request);
  }
}

template <auto function>
int start(const Arguments& arguments, shmemx_req_h* request) {
  return invoke_nb(function, arguments, request);
}

template <auto function>
constexpr bool takes_set = std::is_void_v<decltype(invoke(function, std::declval<Arguments>()))>;

template <auto function>
int call(const Arguments& arguments) {
  if constexpr (takes_set<function>) {
    invoke(function, arguments);
    return 0;
  } else {
    return invoke(function, arguments);
  }
}

// clang-format off
#define TEAM_ROW(name, Type, kind, op) \
  {"shmem_" #name, Kind::kind, Op::op, &element_type<Type>, false, call<shmem_##name>, start<shmemx_##name##_nb>},
#define EXTENSION_ROW(name, Type, kind, op) \
  {"shmemx_" #name, Kind::kind, Op::op, &element_type<Type>, false, call<shmemx_##name>, start<shmemx_##name##_nb>},
#define SET_ROW(name, Type, kind, op) \
  {"shmem_" #name, Kind::kind, Op::op, &element_type<Type>, true, call<shmem_##name>, nullptr},

#define MOVING(ROW, before, after, Type) \
  ROW(before##broadcast##after, Type, broadcast, none) \
  ROW(before##collect##after, Type, collect, none) \
  ROW(before##fcollect##after, Type, fcollect, none) \
  ROW(before##alltoall##after, Type, alltoall, none) \
  ROW(before##alltoalls##after, Type, alltoalls, none)
#define BITWISE(ROW, name, form, Type) \
  ROW(name##_and_##form, Type, reduce, bit_and) \
  ROW(name##_or_##form, Type, reduce, bit_or) \
  ROW(name##_xor_##form, Type, reduce, bit_xor)
#define ORDERED(ROW, name, form, Type) \
  ROW(name##_max_##form, Type, reduce, max) \
  ROW(name##_min_##form, Type, reduce, min)
#define ARITHMETIC(ROW, name, form, Type) \
  ROW(name##_sum_##form, Type, reduce, sum) \
  ROW(name##_prod_##form, Type, reduce, prod)

#define NUMBER(ROW, name, Type) \
  ARITHMETIC(ROW, name, reduce, Type) \
  ROW(name##_sum_inscan, Type, inscan, sum) \
  ROW(name##_sum_exscan, Type, exscan, sum)
#define REAL(name, Type) \
  NUMBER(TEAM_ROW, name, Type) ORDERED(TEAM_ROW, name, reduce, Type) MOVING(TEAM_ROW, name##_, , Type)
#define BITS(name, Type) REAL(name, Type) BITWISE(TEAM_ROW, name, reduce, Type)
#define SET_REAL(name, Type) ARITHMETIC(SET_ROW, name, to_all, Type) ORDERED(SET_ROW, name, to_all, Type)
#define SET_BITS(name, Type) SET_REAL(name, Type) BITWISE(SET_ROW, name, to_all, Type)

constexpr auto table = std::to_array<Collective>({
  REAL(char, char) REAL(schar, signed char) REAL(short, short) REAL(int, int) REAL(long, long)
  REAL(longlong, long long) REAL(ptrdiff, ptrdiff_t)
  REAL(float, float) REAL(double, double) REAL(longdouble, long double)
  BITS(uchar, unsigned char) BITS(ushort, unsigned short) BITS(uint, unsigned)
  BITS(ulong, unsigned long) BITS(ulonglong, unsigned long long) BITS(size, size_t)
  BITS(int8, int8_t) BITS(int16, int16_t) BITS(int32, int32_t) BITS(int64, int64_t)
  BITS(uint8, uint8_t) BITS(uint16, uint16_t) BITS(uint32, uint32_t) BITS(uint64, uint64_t)
  NUMBER(TEAM_ROW, complexf, ComplexFloat) NUMBER(TEAM_ROW, complexd, ComplexDouble)
  NUMBER(EXTENSION_ROW, complexld, ComplexLongDouble)
  MOVING(TEAM_ROW, , mem, uint8_t) MOVING(SET_ROW, , 32, uint32_t) MOVING(SET_ROW, , 64, uint64_t)
  SET_BITS(short, short) SET_BITS(int, int) SET_BITS(long, long) SET_BITS(longlong, long long)
  SET_REAL(float, float) SET_REAL(double, double) SET_REAL(longdouble, long double)
  ARITHMETIC(SET_ROW, complexf, to_all, ComplexFloat) ARITHMETIC(SET_ROW, complexd, to_all, ComplexDouble)
});
#undef BITWISE
// clang-format on

}  // namespace

std::span<const Collective> collectives() { return table; }

const Collective& collective(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &Collective::name);
  if (found == table.end()) throw std::invalid_argument("no collective is " + std::string(name));
  return *found;
}

}  // namespace transom::test
