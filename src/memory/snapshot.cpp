#include "memory/snapshot.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace transom {
namespace {

// The first run of allocated pages of the file from `offset` on. Holes need not be read.
Interval data_from(const Snapshot::Source& source, size_t offset) {
  const Interval rest{offset, source.copy.size()};
  const off_t begin = lseek(source.descriptor, static_cast<off_t>(offset), SEEK_DATA);
  if (begin < 0) return errno == ENXIO ? Interval{} : rest;
  return rest.overlap({static_cast<size_t>(begin),
                       static_cast<size_t>(lseek(source.descriptor, begin, SEEK_HOLE))});
}

}  // namespace

bool Snapshot::take(const Source* sources) noexcept {
  // Writers that wait for the forking PE soon pause. The time limit bounds the wait for others.
  constexpr int least_readings = 4;
  constexpr std::chrono::milliseconds patience{250};
  const auto start = Clock::now();
  busy_count_ = 0;
  for (int reading = 0; reading < least_readings || Clock::now() < start + patience; ++reading) {
    bool changed = !settle_busy_blocks(Clock::now() + patience / least_readings);
    for (const Source* source = sources; source != nullptr; source = source->next) {
      changed |= update_idle_blocks(*source, reading == 0);
    }
    if (!changed && reading > 0) return true;
  }
  return false;
}

void Snapshot::copy(const Source& source) noexcept {
  busy_count_ = 0;
  update_idle_blocks(source, true);
}

Interval Snapshot::next_change(const Source& source, size_t offset) noexcept {
  for (Interval data = data_from(source, offset); !data.empty();
       data = data_from(source, data.end)) {
    for (size_t start = data.begin; start < data.end; start += buffer_.size()) {
      const size_t size = std::min(buffer_.size(), data.end - start);
      const std::byte* now = read({&source, start}, size);
      for (size_t at = 0; at < size; at += block_size) {
        if (std::memcmp(&source.copy[start + at], now + at, block_size) != 0) {
          return {start + at, start + at + block_size};
        }
      }
    }
  }
  return {};
}

// Reads through the file, because the program may have made its own mapping unreadable.
const std::byte* Snapshot::read(Block first, size_t size) {
  const ssize_t got =
      pread(first.source->descriptor, buffer_.data(), size, static_cast<off_t>(first.offset));
  if (got != static_cast<ssize_t>(size)) {
    std::memcpy(buffer_.data(), first.source->mapped + first.offset, size);
  }
  return buffer_.data();
}

// Returns whether the block has changed.
bool Snapshot::update(Block block, const std::byte* now) {
  std::byte* copy = &block.source->copy[block.offset];
  if (std::memcmp(copy, now, block_size) == 0) return false;
  std::memcpy(copy, now, block_size);
  return true;
}

bool Snapshot::update_idle_blocks(const Source& source, bool first_reading) {
  bool changed = false;
  for (Interval data = data_from(source, 0); !data.empty(); data = data_from(source, data.end)) {
    for (size_t start = data.begin; start < data.end; start += buffer_.size()) {
      const size_t size = std::min(buffer_.size(), data.end - start);
      const std::byte* now = read({&source, start}, size);
      for (size_t at = 0; at < size; at += block_size) {
        const Block block{&source, start + at};
        const std::span busy(busy_.data(), busy_count_);
        if (std::ranges::count(busy, block) != 0 || !update(block, now + at)) continue;
        changed = true;
        if (!first_reading && busy_count_ < busy_.size()) busy_[busy_count_++] = block;
      }
    }
  }
  return changed;
}

// Even a thread that does nothing but write pauses for each timer interrupt.
bool Snapshot::settle_busy_blocks(Clock::time_point deadline) {
  do {
    bool changed = false;
    for (const Block block : std::span(busy_.data(), busy_count_)) {
      changed |= update(block, read(block, block_size));
    }
    if (!changed) return true;
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace transom
