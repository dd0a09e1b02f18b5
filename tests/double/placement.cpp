// How written bytes reach memory: late, message after message, and each message's tail first.
#include <cstring>

#include "double/fabric.h"

namespace verbs_double {
namespace {

constexpr size_t line = 64;

template <class Word>
bool copy_word(std::byte* to, const std::byte* from, size_t size) {
  if (size != sizeof(Word)) return false;
  const auto aligned = [](const void* at) {
    return reinterpret_cast<uintptr_t>(at) % sizeof(Word) == 0;
  };
  Word word{};
  if (aligned(from)) {
    word = __atomic_load_n(reinterpret_cast<const Word*>(from), __ATOMIC_ACQUIRE);
  } else {
    std::memcpy(&word, from, size);
  }
  if (aligned(to)) {
    __atomic_store_n(reinterpret_cast<Word*>(to), word, __ATOMIC_RELEASE);
  } else {
    std::memcpy(to, &word, size);
  }
  return true;
}

void place_first(QueuePair& responder) {
  const Placement& first = responder.placements.front();
  copy_as_nic(first.to, first.bytes.data(), first.bytes.size());
  responder.placements.pop_front();
}

}  // namespace

// A lone aligned word is a flag that a CPU may be polling: it moves whole, and publishes what was
// placed before it.
void copy_as_nic(std::byte* to, const std::byte* from, size_t size) {
  if (size == 0 || copy_word<uint64_t>(to, from, size) || copy_word<uint32_t>(to, from, size)) {
    return;
  }
  std::memcpy(to, from, size);
}

void place_later(Fabric& fabric, QueuePair& responder, std::byte* to,
                 std::span<const std::byte> bytes) {
  const auto delay = fabric.machine.placement_delay;
  const auto due = Clock::now() + delay;
  const auto queue = [&](size_t begin, size_t end, Clock::time_point when) {
    const auto part = bytes.subspan(begin, end - begin);
    responder.placements.push_back({to + begin, {part.begin(), part.end()}, when});
  };
  // Cut at a cache line, as a bus does.
  const size_t middle = bytes.size() / 2;
  const size_t cut = middle + (line - (reinterpret_cast<uintptr_t>(to) + middle) % line);
  if (cut >= bytes.size()) return queue(0, bytes.size(), due);
  queue(cut, bytes.size(), due - delay / 2);
  queue(0, cut, due);
}

void place_due(QueuePair& responder) {
  while (!responder.placements.empty() && responder.placements.front().due <= Clock::now()) {
    place_first(responder);
  }
}

void place_all(QueuePair& responder) {
  while (!responder.placements.empty()) place_first(responder);
}

}  // namespace verbs_double
