// Copies memfds as they were at one moment, while other threads and other PEs go on writing them.
// It calls no malloc, so a fork handler may use it.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/interval.h"

namespace transom {

// The writers cannot be stopped, so the snapshot rereads and compares. The few busy pages are read
// until two readings agree. If no other page has changed by then, the copy is consistent.
class Snapshot {
 public:
  struct Source {
    int descriptor;  // with -1 the bytes are read where they are mapped
    const std::byte* mapped;
    std::span<std::byte> copy;  // zeros at first; pages that stay zero are not touched
    Source* next;
  };

  // Returns false if the writers never paused. The copies then mix several moments.
  bool take(const Source* sources) noexcept;

  // Copies `source` once, without checking for concurrent writes.
  void copy(const Source& source) noexcept;

  // The first block from `offset` on that differs from its copy; empty if none does.
  Interval next_change(const Source& source, size_t offset) noexcept;

 private:
  static constexpr size_t block_size = 4 * KiB;

  struct Block {
    const Source* source;
    size_t offset;

    bool operator==(const Block&) const = default;
  };

  const std::byte* read(Block first, size_t size);
  static bool update(Block block, const std::byte* now);
  bool update_idle_blocks(const Source& source, bool first_reading);
  bool settle_busy_blocks(Clock::time_point deadline);

  std::array<std::byte, 16 * block_size> buffer_;
  std::array<Block, 64> busy_;
  size_t busy_count_ = 0;
};

}  // namespace transom
