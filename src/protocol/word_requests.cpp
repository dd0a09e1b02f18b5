#include "protocol/word_requests.h"

#include <algorithm>
#include <array>

#include "base/atomic.h"

namespace transom {
namespace {

using Requests = std::span<const std::byte>;
using Memory = std::span<std::byte>;

// Null unless a word lies there.
template <class Word>
Word* find_word(Memory segment, uint64_t offset) {
  return offset + sizeof(Word) > segment.size() ? nullptr
                                                : reinterpret_cast<Word*>(&segment[offset]);
}

template <class Word>
Word* find_word(const HostSegment& segment, uint64_t offset) {
  return reinterpret_cast<Word*>(segment.find(offset, sizeof(Word)));
}

template <class Segment>
[[noreturn]] void refuse_code(Requests& /*requests*/, Segment /*segment*/, Memory& /*results*/) {
  fail("it asked for an atomic operation that does not exist");
}

template <class Segment, uint8_t bits>
void execute_run(Requests& requests, Segment segment, Memory& results) {
  static constexpr WordRequest::Code code{bits};
  using Word = std::conditional_t<code.width() == 4, uint32_t, uint64_t>;
  constexpr AtomicOp op = code.op();
  constexpr bool fetches = code.fetches();
  constexpr size_t size = code.size();
  const auto offset_of = [](WordRequest request) {
    return code.is_small_add() ? request.small_add_index() * sizeof(Word) : request.offset();
  };
  // Far enough to hide a trip to memory, and no more misses than a core can have under way.
  constexpr size_t ahead = 16 * size;
  size_t count = requests.size() / size;
  if (fetches) count = std::min(count, results.size() / sizeof(Word));
  const std::byte* next = requests.data();
  const std::byte* const end = next + count * size;
  std::byte* result = results.data();
  const auto first = load_unaligned<WordRequest>(next);
  for (; next != end; next += size) {
    const auto request = load_unaligned<WordRequest>(next);
    const uint64_t offset = offset_of(request);
    Word* word = find_word<Word>(segment, offset);
    if (!request.is_like(first) || word == nullptr) break;
    if (offset % sizeof(Word) != 0) refuse_code(requests, segment, results);
    // If what lies ahead is of another kind, this only fetches a line in vain.
    if (end - next > static_cast<ptrdiff_t>(ahead)) {
      const uint64_t later = offset_of(load_unaligned<WordRequest>(next + ahead));
      __builtin_prefetch(find_word<std::byte>(segment, later), op != AtomicOp::fetch);
    }
    const Word operand =
        size > 8 ? load_unaligned<Word>(next + 8) : static_cast<Word>(request.small_add_operand());
    if constexpr (op == AtomicOp::swap && !fetches) {
      // Release: the origin relies on the order of its requests to fence them. Pairs with the
      // acquire load of a wait.
      __atomic_store_n(word, operand, __ATOMIC_RELEASE);
    } else {
      const Word compare = size > 16 ? load_unaligned<Word>(next + 16) : 0;
      const Word old = execute(op, word, operand, compare);
      if (fetches) std::memcpy(std::exchange(result, result + sizeof old), &old, sizeof old);
    }
  }
  requests = requests.subspan(next - requests.data());
  results = results.subspan(result - results.data());
}

template <class Segment>
using Run = void (*)(Requests&, Segment, Memory&);

template <class Segment, uint8_t bits>
constexpr Run<Segment> run_of() {
  constexpr WordRequest::Code code{bits};
  if constexpr (code.width() < 4 || code.op() > AtomicOp::bit_xor ||
                (code.op() == AtomicOp::fetch && !code.fetches()) ||
                (code.is_small_add() && (code.op() != AtomicOp::add || code.fetches()))) {
    return refuse_code<Segment>;
  } else {
    return execute_run<Segment, bits>;
  }
}

template <class Segment, size_t... bits>
void execute_first_run(Requests& requests, Segment segment, Memory& results,
                       std::index_sequence<bits...> /*unused*/) {
  static constexpr std::array runs{run_of<Segment, bits>()...};
  const size_t index = static_cast<size_t>(requests[0]) - 0x80;
  (index < runs.size() ? runs[index] : refuse_code<Segment>)(requests, segment, results);
}

constexpr auto all_codes = std::make_index_sequence<WordRequest::Code::count>();

}  // namespace

void execute_words(Requests& requests, Memory segment, Memory& results) {
  execute_first_run(requests, segment, results, all_codes);
}

void execute_words(Requests& requests, const HostSegment& segment, Memory& results) {
  execute_first_run(requests, segment, results, all_codes);
}

}  // namespace transom
