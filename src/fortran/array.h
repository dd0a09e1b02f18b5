// A Fortran variable as it reaches an entry point, and the checks that its shape allows.
#pragma once

#include <shmem.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace transom::fortran {

// CFI_cdesc_t, as gfortran and flang both lay it out. Each has a header of its own for it, but the
// library is built without either. m4/fortran.m4 checks the layout.
struct Array {
  struct Dimension {
    ptrdiff_t lower_bound;
    ptrdiff_t extent;  // -1 at the end of an assumed-size array
    ptrdiff_t stride;  // in bytes
  };

  std::byte* base;
  size_t width;
  int version;
  int8_t rank;
  std::array<Dimension, 15> dimensions;  // only the first `rank` exist
};
static_assert(offsetof(Array, rank) == 20 && offsetof(Array, dimensions) == 24);

// In bytes. A scalar is the start of a buffer, and like an assumed-size array has SIZE_MAX.
size_t size_of(const Array& array);

// The bytes before the first gap between elements, or 0 if there is no gap.
size_t first_run(const Array& array);

// Ends the job unless the array holds `count` elements of `width` bytes.
void check_room(const char* call, const char* name, const Array& array, size_t count,
                size_t width) noexcept;

// These return the address for C, which is null for an absent argument. They end the job if the
// array has gaps, and the second if it is too small.
void* contiguous(const char* call, const char* name, const Array* array) noexcept;
void* start(const char* call, const char* name, const Array* array, size_t count,
            size_t width) noexcept;

// The elements from the first of `count` blocks to the last. It is 0 for numbers that make no
// sense, which the call itself then reports.
size_t spanned(size_t count, ptrdiff_t stride, size_t block) noexcept;

// `count` times the size of the team, or likewise 0.
size_t for_each_pe(const char* call, shmem_team_t team, size_t count) noexcept;

// Adds 1 to the first `count` indices, and returns `count`.
size_t count_from_1(size_t count, const Array* indices) noexcept;

// Fortran's strings are padded with blanks.
std::string trimmed(const Array* string);
void assign(const Array* string, std::string_view text) noexcept;

}  // namespace transom::fortran
