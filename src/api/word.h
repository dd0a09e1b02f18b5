// Maps each type to the unsigned integer of its width, so that the layers below see only bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace transom::api {

// A long double, whose padding must not be read as a number, stays as it is.
template <class Type>
using WordOf = std::conditional_t<
    sizeof(Type) == 8, uint64_t,
    std::conditional_t<sizeof(Type) == 4, uint32_t,
                       std::conditional_t<sizeof(Type) == 2, uint16_t,
                                          std::conditional_t<sizeof(Type) == 1, uint8_t, Type>>>>;

}  // namespace transom::api
