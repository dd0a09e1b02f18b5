// Part of shmemx.hpp: an allocator of symmetric memory, and a std::vector on it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "failure.hpp"

namespace shmemx {
namespace detail {

// What all allocators know of their blocks. Its calls are collective, so they need no lock.
class blocks {
 public:
  // Never destroyed, since a global vector may go later.
  static blocks& all() {
    static blocks& instance = *new blocks;
    instance.notice_finalize();
    return instance;
  }

  // Containers tell blocks apart only by their addresses. So if any PE still has one of an earlier
  // run with the new address, the elements start further into a larger block.
  TRANSOM_INLINE void* allocate(size_t alignment, size_t bytes) {
    free_unwound();
    for (size_t skipped = 0;; skipped = 2 * skipped + alignment) {
      auto* block = static_cast<unsigned char*>(shmem_align(alignment, skipped + bytes));
      if (block == nullptr) return nullptr;
      if (made_in_.number == 1 || !any_pe_has_gone(block + skipped)) {
        live_.emplace(block + skipped, block);
        return block + skipped;
      }
      shmem_free(block);
    }
  }

  // Returns the block that holds those elements, or null if the heap no longer has it.
  void* remove(void* elements) noexcept {
    if (gone_.erase(elements) != 0 || made_in_.number == 0) return nullptr;
    const auto entry = live_.extract(elements);
    return entry ? entry.mapped() : elements;  // another library's copy of this class made it
  }

  // For a block that is let go while an exception unwinds the stack. Perhaps only this PE has
  // thrown, and then shmem_free would keep it from its catch. So it waits for the allocator's next
  // call.
  void free_later(void* block) { unwound_.push_back(block); }
  void free_unwound() noexcept {
    for (void* block : std::exchange(unwound_, {})) shmem_free(block);
  }

 private:
  // The address in question holds the answer, so no peer may put there before all have read it.
  TRANSOM_INLINE bool any_pe_has_gone(unsigned char* answer) const {
    *answer = gone_.contains(answer);
    shmem_uchar_or_reduce(SHMEM_TEAM_WORLD, answer, answer, 1);
    const bool has = *answer != 0;
    shmem_sync_all();
    return has;
  }

  void notice_finalize() noexcept {
    if (made_in_.is_current()) return;
    made_in_ = {};
    gone_.merge(live_);
    unwound_.clear();
  }

  generation made_in_;
  std::map<void*, void*> live_;  // the blocks, by their elements
  std::map<void*, void*> gone_;  // with the heap of an earlier run
  std::vector<void*> unwound_;
};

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
    void* block = detail::blocks::all().allocate(std::max(alignof(T), alignof(std::max_align_t)),
                                                 count * sizeof(T));
    if (block == nullptr && count != 0) detail::raise(std::bad_alloc());
    return static_cast<T*>(block);
  }

  TRANSOM_INLINE void deallocate(T* elements, size_t) noexcept {
    detail::blocks& blocks = detail::blocks::all();
    void* block = blocks.remove(elements);
    if (block == nullptr || transom_is_exiting()) return;
    if (std::uncaught_exceptions() != 0) return blocks.free_later(block);
    blocks.free_unwound();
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
