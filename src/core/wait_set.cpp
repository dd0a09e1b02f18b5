#include "core/wait_set.h"

#include <sched.h>

#include <random>

#include "base/bytes.h"
#include "base/wait.h"

namespace transom {
namespace {

// A program may look once between long computations, so it gives up its core only rarely.
constexpr unsigned looks_per_yield = 256;

template <class Word>
std::optional<uint64_t> satisfied_as(const WaitSet& set, size_t index) {
  // Acquire: pairs with the release of store_word and of the atomics.
  const Word word = __atomic_load_n(static_cast<const Word*>(set.words) + index, __ATOMIC_ACQUIRE);
  const auto value =
      load_unaligned<Word>(static_cast<const Word*>(set.values) + (set.value_each ? index : 0));
  const Comparison wanted = set.comparison;
  if ((word < value && wanted.less) || (word == value && wanted.equal) ||
      (word > value && wanted.greater)) {
    return static_cast<uint64_t>(word);
  }
  return std::nullopt;
}

}  // namespace

bool WaitSet::empty() const {
  for (size_t i = 0; i < count; ++i) {
    if (includes(i)) return false;
  }
  return true;
}

std::optional<uint64_t> WaitSet::satisfied(size_t index) const {
  if (width == sizeof(uint64_t)) {
    return is_signed ? satisfied_as<int64_t>(*this, index) : satisfied_as<uint64_t>(*this, index);
  }
  if (width == sizeof(uint32_t)) {
    return is_signed ? satisfied_as<int32_t>(*this, index) : satisfied_as<uint32_t>(*this, index);
  }
  return is_signed ? satisfied_as<int16_t>(*this, index) : satisfied_as<uint16_t>(*this, index);
}

size_t WaitSet::first_pending(size_t start) const {
  while (start < count && (!includes(start) || satisfied(start))) ++start;
  return start;
}

// The search starts at a random word. A cursor that moves on would be fair to one set, but calls
// that alternate between two can bring it back to the same place for ever.
size_t WaitSet::find_any() const {
  if (count == 0) return SIZE_MAX;
  thread_local std::minstd_rand random;
  size_t index = std::uniform_int_distribution<size_t>(0, count - 1)(random);
  for (size_t left = count; left > 0; --left) {
    if (includes(index) && satisfied(index)) return index;
    if (++index == count) index = 0;
  }
  return SIZE_MAX;
}

size_t WaitSet::find_some(size_t* indices) const {
  size_t found = 0;
  for (size_t i = 0; i < count; ++i) {
    if (includes(i) && satisfied(i)) indices[found++] = i;
  }
  return found;
}

void let_others_work(Progress& progress) {
  if (progress.poll()) return;
  thread_local unsigned looks = 0;
  if (progress.crowded() || ++looks % looks_per_yield == 0) sched_yield();
}

}  // namespace transom
