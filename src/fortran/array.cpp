#include "fortran/array.h"

#include <algorithm>
#include <span>

#include "api/arguments.h"

namespace transom::fortran {
namespace {

std::span<const Array::Dimension> dimensions_of(const Array& array) {
  return {array.dimensions.data(), static_cast<size_t>(array.rank)};
}

}  // namespace

size_t size_of(const Array& array) {
  if (array.rank == 0) return SIZE_MAX;
  size_t size = array.width;
  for (const Array::Dimension& dimension : dimensions_of(array)) {
    if (dimension.extent == -1 && &dimension == &dimensions_of(array).back()) return SIZE_MAX;
    size *= static_cast<size_t>(std::max<ptrdiff_t>(dimension.extent, 0));
  }
  return size;
}

size_t first_run(const Array& array) {
  if (size_of(array) == 0) return 0;
  auto run = static_cast<ptrdiff_t>(array.width);
  for (const Array::Dimension& dimension : dimensions_of(array)) {
    if (dimension.extent != 1 && dimension.stride != run) return static_cast<size_t>(run);
    run *= dimension.extent;
  }
  return 0;
}

void check_room(const char* call, const char* name, const Array& array, size_t count,
                size_t width) noexcept {
  size_t size = 0;
  if (!__builtin_mul_overflow(count, width, &size) && static_cast<ptrdiff_t>(size) >= 0 &&
      (size == 0 || (array.base != nullptr && size <= size_of(array)))) [[likely]] {
    return;
  }
  api::guarded_any_time(call, [&] {
    if (const auto given = static_cast<ptrdiff_t>(count); given < 0) {
      fail("the count is ", given, "; it must be 0 or more");
    }
    if (array.base == nullptr) fail(name, " has no memory; allocate or associate it first");
    api::checked_size(count, width);
    fail(name, " has ", size_of(array) / width, width == array.width ? " elements" : " bytes",
         ", but the call needs ", count, "; pass a larger array or a smaller count");
  });
}

void* contiguous(const char* call, const char* name, const Array* array) noexcept {
  if (array == nullptr || array->base == nullptr) return nullptr;
  if (first_run(*array) != 0) [[unlikely]] {
    api::guarded_any_time(call, [&] {
      fail(name, " is an array section with gaps, which only a plain put or get can take; pass a ",
           "contiguous array");
    });
  }
  return array->base;
}

void* start(const char* call, const char* name, const Array* array, size_t count,
            size_t width) noexcept {
  if (array != nullptr) check_room(call, name, *array, count, width);
  return contiguous(call, name, array);
}

size_t spanned(size_t count, ptrdiff_t stride, size_t block) noexcept {
  if (count == 0 || block == 0 || stride < 1) return 0;
  return api::extent_of(static_cast<size_t>(stride), block, count).value_or(0);
}

size_t for_each_pe(const char* call, shmem_team_t team, size_t count) noexcept {
  return api::guarded(call, [&](Runtime& runtime) -> size_t {
    const Team* members = api::team_of(runtime, team);
    size_t total = 0;
    return members == nullptr || __builtin_mul_overflow(count, members->size(), &total) ? 0 : total;
  });
}

size_t count_from_1(size_t count, const Array* indices) noexcept {
  for (size_t& index : std::span(reinterpret_cast<size_t*>(indices->base), count)) ++index;
  return count;
}

std::string trimmed(const Array* string) {
  const std::string_view text(reinterpret_cast<const char*>(string->base), string->width);
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

void assign(const Array* string, std::string_view text) noexcept {
  const std::span room(reinterpret_cast<char*>(string->base), string->width);
  std::ranges::fill(room, ' ');
  std::ranges::copy(text.substr(0, room.size()), room.begin());
}

}  // namespace transom::fortran
