#include "memory/heap_pages.h"

#include <functional>

#include "memory/memory_file.h"

namespace transom {

HeapPages::HeapPages(size_t capacity, size_t page_size, bool whole_pieces)
    : capacity_(capacity),
      page_size_(whole_pieces ? huge_page_size : page_size),
      whole_pieces_(whole_pieces) {
  absent_.add({0, capacity});
}

std::vector<Interval> HeapPages::missing(Interval block, bool frugal) const {
  Interval wanted = block.widened(page_size_);
  if (absent_.within(wanted).empty()) return {};
  if (!frugal) {
    const Interval huge = block.widened(huge_page_size);
    if (absent_.covers({huge.begin, huge.begin + huge_page_size})) wanted.begin = huge.begin;
    // A peer fetches a key for each piece, so a large heap grows in larger steps.
    const size_t ahead = whole_pieces_ ? in_use() / 32 / huge_page_size * huge_page_size : 0;
    for (const size_t end : {huge.end, huge.end + ahead}) {
      if (absent_.covers({huge.end - huge_page_size, end})) wanted.end = end;
    }
  }
  if (!whole_pieces_) return absent_.within(wanted);

  // Pages that only this block uses form their own piece, so no later block keeps them committed.
  const Interval own = block.narrowed(huge_page_size);
  if (own.empty()) return absent_.within(wanted);
  std::vector<Interval> pieces;
  for (const Interval part : {{wanted.begin, own.begin}, own, {own.end, wanted.end}}) {
    for (const Interval piece : absent_.within(part)) pieces.push_back(piece);
  }
  return pieces;
}

void HeapPages::add(Interval piece) {
  absent_.remove(piece);
  idle_.add(piece);
  if (whole_pieces_) pieces_.emplace(piece.begin, piece.end);
}

void HeapPages::vacate(Interval freed, Interval hole) {
  if (!freed.empty()) idle_.add(freed.widened(page_size_).overlap(hole.narrowed(page_size_)));
}

// Releases down to half the limit, so that the next free need not release again.
std::vector<Interval> HeapPages::take_excess() {
  const size_t limit = always_kept + in_use() / 16;
  return idle() > limit ? take_idle_beyond(limit / 2) : std::vector<Interval>{};
}

std::vector<Interval> HeapPages::take_idle_beyond(size_t kept) {
  std::vector<Interval> candidates;
  if (!whole_pieces_) candidates = idle_.within({0, capacity_});
  for (const auto& [begin, end] : pieces_) {
    if (idle_.covers({begin, end})) candidates.push_back({begin, end});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Interval::size);

  size_t count = 0;
  for (; count < candidates.size() && idle() > kept; ++count) {
    idle_.remove(candidates[count]);
    absent_.add(candidates[count]);
    pieces_.erase(candidates[count].begin);
  }
  candidates.resize(count);
  return candidates;
}

}  // namespace transom
