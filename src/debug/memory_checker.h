// Tells AddressSanitizer or Valgrind's memcheck, whichever watches this process, which bytes of a
// heap the program may touch. Without either it does nothing.
#pragma once

#include <cstddef>
#include <map>
#include <span>

#include "base/owned.h"

namespace transom {

// A Transom that is itself built with AddressSanitizer checks no blocks unless it is asked to. It
// is for testing the inlined routes, which those checks turn off.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool library_is_sanitized = true;
#elif defined(__has_feature)
inline constexpr bool library_is_sanitized = __has_feature(address_sanitizer);
#else
inline constexpr bool library_is_sanitized = false;
#endif

class MemoryChecker : Immovable {
 public:
  // The free bytes that a heap should leave after each block, so that an overrun hits no other.
  static constexpr size_t red_zone = 64;

  static bool is_present();

  explicit MemoryChecker(bool wanted) : active_(wanted && is_present()) {}
  // Leaves no mark, since the addresses may be used for something else.
  ~MemoryChecker();

  // Before the library or a peer writes to a block that is being allocated.
  void allow(std::span<std::byte> block);
  // Once the block has its pages.
  void allocated(std::span<std::byte> block);
  void shrunk(std::byte* start, size_t size);
  void freed(std::byte* start);

 private:
  void forbid(std::span<std::byte> bytes);

  bool active_;
  std::map<std::byte*, size_t> blocks_;
  std::span<std::byte> marked_;  // covers all that was ever forbidden
};

}  // namespace transom
