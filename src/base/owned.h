// Owners for the handles of C libraries and of the kernel.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "base/descriptor.h"

namespace transom {

template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle* handle) const {
    release(handle);
  }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<Handle, Releaser<release>>;

// Base class for objects that others point to, and that therefore must not be copied or moved.
class Immovable {
 public:
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;

 protected:
  Immovable() = default;
  ~Immovable() = default;
};

// A range that mmap returned.
class Mapping {
 public:
  Mapping() = default;
  Mapping(void* base, size_t size) : range_(static_cast<std::byte*>(base), size) {}
  Mapping(Mapping&& other) noexcept : range_(std::exchange(other.range_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    Mapping old;
    old.range_ = std::exchange(range_, std::exchange(other.range_, {}));
    return *this;
  }
  ~Mapping() {
    if (!range_.empty()) munmap(range_.data(), range_.size());
  }

  std::byte* data() const { return range_.data(); }
  size_t size() const { return range_.size(); }
  std::span<std::byte> range() const { return range_; }

 private:
  std::span<std::byte> range_;
};

}  // namespace transom
