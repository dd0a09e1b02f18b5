#include "base/atomic.h"

#include <cstring>

namespace transom {
namespace {

template <class Word>
void execute_as(const Atomic& atomic, void* word, void* old) {
  const Word value = execute(atomic.op, static_cast<Word*>(word), static_cast<Word>(atomic.operand),
                             static_cast<Word>(atomic.compare));
  if (old != nullptr) std::memcpy(old, &value, sizeof value);
}

}  // namespace

void execute(const Atomic& atomic, void* word, void* old) {
  if (atomic.width == sizeof(uint64_t)) {
    execute_as<uint64_t>(atomic, word, old);
  } else {
    execute_as<uint32_t>(atomic, word, old);
  }
}

}  // namespace transom
