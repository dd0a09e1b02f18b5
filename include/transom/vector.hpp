// Part of shmemx.hpp: an allocator of symmetric memory, and a std::vector on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "failure.hpp"

namespace shmemx {
namespace detail {

// Blocks that were let go while an exception unwound the stack. Perhaps only this PE has thrown,
// and then shmem_free would keep it from its catch. So they wait for the allocator's next call.
inline std::vector<void*> unwound_blocks;

[[gnu::cold]] inline void free_unwound_blocks() noexcept {
  for (void* block : std::exchange(unwound_blocks, {})) {
    // A shmem_finalize may have taken the heap since.
    if (shmem_addr_accessible(block, shmem_my_pe()) != 0) shmem_free(block);
  }
}

}  // namespace detail

// Both calls are collective over all PEs, as shmem_malloc and shmem_free are.
template <class T>
struct allocator {
  static_assert(!std::is_same_v<T, bool>,
                "std::vector<bool> packs bits, which have no address for a put; use char");

  using value_type = T;

  allocator() = default;
  template <class Other>
  constexpr allocator(const allocator<Other>&) noexcept {}

  // Throws on every PE, or on none.
  [[nodiscard]] TRANSOM_INLINE T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>,
                  "the element type has a destructor, which could run after shmem_finalize has "
                  "unmapped the heap; keep plain data in symmetric memory");
    if (count > SIZE_MAX / sizeof(T)) detail::raise(std::bad_array_new_length());
    detail::watch_exit();
    if (!detail::unwound_blocks.empty()) detail::free_unwound_blocks();
    void* block = shmem_align(std::max(alignof(T), alignof(std::max_align_t)), count * sizeof(T));
    if (block == nullptr && count != 0) detail::raise(std::bad_alloc());
    return static_cast<T*>(block);
  }

  TRANSOM_INLINE void deallocate(T* block, size_t) noexcept {
    if (!detail::may_wait_for_peers()) return;
    if (std::uncaught_exceptions() != 0) return detail::unwound_blocks.push_back(block);
    if (!detail::unwound_blocks.empty()) detail::free_unwound_blocks();
    shmem_free(block);
  }

  template <class Other>
  constexpr bool operator==(const allocator<Other>&) const noexcept {
    return true;
  }
};

// A std::vector fills its block after the allocation's barrier, and so could overwrite the put of
// a quicker PE. This one has a barrier after the filling too.
template <class T>
class vector : public std::vector<T, allocator<T>> {
  using base = std::vector<T, allocator<T>>;

 public:
  using base::base;

  vector() = default;
  vector(const vector& other) : base(other) {}
  vector(vector&& other) noexcept : base(std::move(other)), filled_() {}
  vector(vector&& other, const allocator<T>&) noexcept : vector(std::move(other)) {}
  vector& operator=(vector&&) noexcept = default;

  vector& operator=(const vector& other) {
    fill([&] { base::operator=(other); });
    return *this;
  }
  vector& operator=(std::initializer_list<T> values) {
    assign(values);
    return *this;
  }

  void assign(size_t count, const T& value) {
    fill([&] { base::assign(count, value); });
  }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    fill([&] { base::assign(first, last); });
  }
  void assign(std::initializer_list<T> values) { assign(values.begin(), values.end()); }

  void resize(size_t count) {
    fill([&] { base::resize(count); });
  }
  void resize(size_t count, const T& value) {
    fill([&] { base::resize(count, value); });
  }

 private:
  struct filled {};

  // Without an allocation the other PEs need not be in the same call.
  TRANSOM_INLINE filled await_peers(size_t old_capacity) const {
    if (this->capacity() != old_capacity) shmem_sync_all();
    return {};
  }

  TRANSOM_INLINE void fill(const auto& change) {
    const size_t old_capacity = this->capacity();
    change();
    await_peers(old_capacity);
  }

  // Its initializer runs after each of std::vector's constructors.
  [[no_unique_address]] filled filled_ = await_peers(0);
};

}  // namespace shmemx
