#include "protocol/word_requests.h"

#include <algorithm>
#include <array>

#include "base/atomic.h"

namespace transom {
namespace {

using Requests = std::span<const std::byte>;
using Memory = std::span<std::byte>;

[[noreturn]] void refuse_code(Requests& /*requests*/, Memory /*segment*/, Memory& /*results*/) {
  fail("it asked for an atomic operation that does not exist");
}

template <uint8_t bits>
void execute_run(Requests& requests, Memory segment, Memory& results) {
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
    if (!request.is_like(first) || offset + sizeof(Word) > segment.size()) break;
    if (offset % sizeof(Word) != 0) refuse_code(requests, segment, results);
    // If what lies ahead is of another kind, this only fetches a line in vain.
    if (end - next > static_cast<ptrdiff_t>(ahead)) {
      const uint64_t later = offset_of(load_unaligned<WordRequest>(next + ahead));
      if (later < segment.size()) __builtin_prefetch(&segment[later], op != AtomicOp::fetch);
    }
    auto* word = reinterpret_cast<Word*>(&segment[offset]);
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

using Run = void (*)(Requests&, Memory, Memory&);

template <uint8_t bits>
constexpr Run run_of() {
  constexpr WordRequest::Code code{bits};
  if constexpr (code.width() < 4 || code.op() > AtomicOp::bit_xor ||
                (code.op() == AtomicOp::fetch && !code.fetches()) ||
                (code.is_small_add() && (code.op() != AtomicOp::add || code.fetches()))) {
    return refuse_code;
  } else {
    return execute_run<bits>;
  }
}

template <size_t... bits>
constexpr std::array<Run, sizeof...(bits)> runs_of(std::index_sequence<bits...> /*unused*/) {
  return {run_of<bits>()...};
}

}  // namespace

void execute_words(Requests& requests, Memory segment, Memory& results) {
  static constexpr auto runs = runs_of(std::make_index_sequence<WordRequest::Code::count>());
  const size_t index = static_cast<size_t>(requests[0]) - 0x80;
  (index < runs.size() ? runs[index] : refuse_code)(requests, segment, results);
}

}  // namespace transom
