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
  // Whole pages, all writable or all constant once relocated.
  struct Extent {
    std::span<std::byte> pages;
    bool writable;
    size_t initialized;  // the bytes after these are zero unless the process has touched them
  };

  Executable();

  // Writable ones first, and otherwise by address. Neighbours of a kind are merged.
  std::vector<Extent> extents() const;

  // Equal for two copies of an executable, wherever they are loaded.
  uint64_t identity() const;

  // Where an address that the linker chose lies now.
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
