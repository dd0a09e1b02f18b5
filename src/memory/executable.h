// What the program headers say about the running executable.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace transom {

class Executable {
 public:
  // Whole pages that are either all writable or all read-only after relocation.
  struct Extent {
    std::span<std::byte> pages;
    bool writable;
    size_t initialized;  // later bytes are zero unless the process has touched them
  };

  Executable();

  // Sorted with writable extents first, then by address. Adjacent extents of a kind are merged.
  std::vector<Extent> extents() const;

  // Equal for two copies of an executable, wherever they are loaded.
  uint64_t identity() const;

  // Translates a link-time address to its run-time address.
  std::byte* address(uintptr_t linked) const;

  bool statically_linked() const;
  bool has_writable_code() const;
  bool defines(const char* function) const;

 private:
  using Header = ElfW(Phdr);

  const Header* find(uint32_t type) const;
  std::span<const std::byte> build_id() const;

  uintptr_t bias_ = 0;
  std::span<const Header> headers_;
};

}  // namespace transom
