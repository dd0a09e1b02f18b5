#include "runtime/wait_set.h"

#include <random>

#include "base/bytes.h"
#include "base/text.h"
#include "memory/private_globals.h"

namespace transom {
namespace {

// Acquire: pairs with the release of store_word and of the atomics. A NIC's writes reach memory in
// order, since no region asks for relaxed ordering.
template <class Word>
Word word_at(const WaitSet& set, size_t index) {
  return __atomic_load_n(static_cast<const Word*>(set.words) + index, __ATOMIC_ACQUIRE);
}

template <class Word>
Word value_for(const WaitSet& set, size_t index) {
  return load_unaligned<Word>(static_cast<const Word*>(set.values) + (set.value_each ? index : 0));
}

// Waits for pending puts and rereads the word, since `word` may have been read half written.
template <class Word>
bool is_whole(const WaitSet& set, size_t index, Word word) {
  return set.pending_puts == nullptr ||
         (set.pending_puts->await(static_cast<const Word*>(set.words) + index) &&
          word_at<Word>(set, index) == word);
}

template <class Word>
std::optional<uint64_t> satisfied_as(const WaitSet& set, size_t index) {
  const auto word = word_at<Word>(set, index);
  const auto value = value_for<Word>(set, index);
  const Comparison wanted = set.comparison;
  const bool holds = word < value ? wanted.less : word == value ? wanted.equal : wanted.greater;
  if (holds && is_whole(set, index, word)) return static_cast<uint64_t>(word);
  return std::nullopt;
}

template <class Word>
std::string describe_as(const WaitSet& set, size_t index) {
  const auto [less, equal, greater] = set.comparison;
  const char* relation = less       ? (greater ? "!="
                                       : equal ? "<="
                                               : "<")
                         : !greater ? "=="
                         : equal    ? ">="
                                    : ">";
  return concat("to be ", relation, " ", value_for<Word>(set, index), "; it is ",
                word_at<Word>(set, index));
}

// Calls visit(Word{}) with the set's type.
template <class Visit>
auto with_type(const WaitSet& set, Visit&& visit) {
  if (set.width == sizeof(uint64_t)) return set.is_signed ? visit(int64_t{}) : visit(uint64_t{});
  if (set.width == sizeof(uint32_t)) return set.is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return set.is_signed ? visit(int16_t{}) : visit(uint16_t{});
}

}  // namespace

bool WaitSet::empty() const {
  for (size_t i = 0; i < count; ++i) {
    if (includes(i)) return false;
  }
  return true;
}

std::optional<uint64_t> WaitSet::satisfied(size_t index) const {
  return with_type(*this, [&](auto word) { return satisfied_as<decltype(word)>(*this, index); });
}

std::string WaitSet::describe(size_t index) const {
  return with_type(*this, [&](auto word) { return describe_as<decltype(word)>(*this, index); });
}

size_t WaitSet::first_pending(size_t start) const {
  while (start < count && (!includes(start) || satisfied(start))) ++start;
  return start;
}

// The search starts at a random word. A rotating cursor would be fair for one set, but calls that
// alternate between two sets could always start at the same word.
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

}  // namespace transom
