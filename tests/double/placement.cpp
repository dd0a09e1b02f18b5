// How written bytes reach memory: late, and each message's tail first. Messages to one kind of
// memory keep their order, unless that is relaxed.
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

// Places those that `is_due` chooses, in order.
template <class Choice>
void place(QueuePair& responder, const Choice& is_due) {
  std::erase_if(responder.placements, [&](const Placement& each) {
    if (!is_due(each)) return false;
    if (!each.replaced) {
      copy_as_nic(each.to, each.bytes.data(), each.bytes.size());
      return true;
    }
    uint64_t value = 0;
    std::memcpy(&value, each.bytes.data(), sizeof value);
    auto* word = reinterpret_cast<uint64_t*>(each.to);
    if (__atomic_exchange_n(word, value, __ATOMIC_ACQ_REL) != each.replaced) {
      device_of(responder.context).fabric->violation("a NIC's atomic undid a CPU's store");
    }
    return true;
  });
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
  const bool on_gpu = is_on_gpu(fabric, to);
  auto delay = fabric.machine.placement_delay * (on_gpu ? 10 : 1);
  // A flag then mostly overtakes its data.
  if (profile_of(responder.context).relaxed_ordering && bytes.size() > sizeof(uint64_t))
    delay *= 10;
  const auto due = Clock::now() + delay;
  const auto queue = [&](size_t begin, size_t end, Clock::time_point when) {
    const auto part = bytes.subspan(begin, end - begin);
    responder.placements.push_back({to + begin, {part.begin(), part.end()}, when, on_gpu});
  };
  // Cut at a cache line, as a bus does.
  const size_t middle = bytes.size() / 2;
  const size_t cut = middle + (line - (reinterpret_cast<uintptr_t>(to) + middle) % line);
  if (cut >= bytes.size()) return queue(0, bytes.size(), due);
  queue(cut, bytes.size(), due - delay / 2);
  queue(0, cut, due);
}

void place_atomic_later(Fabric& fabric, QueuePair& responder, uint64_t* word, uint64_t old,
                        uint64_t value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  responder.placements.push_back({.to = reinterpret_cast<std::byte*>(word),
                                  .bytes = {bytes.begin(), bytes.end()},
                                  .due = Clock::now() + fabric.machine.placement_delay,
                                  .replaced = old});
}

void place_due(QueuePair& responder) {
  const bool is_relaxed = profile_of(responder.context).relaxed_ordering;
  const auto now = Clock::now();
  std::array<bool, 2> is_blocked{};  // by kind of memory
  place(responder, [&](const Placement& each) {
    bool& blocked = is_blocked[each.on_gpu ? 1 : 0];
    const bool is_due = !blocked && each.due <= now;
    if (!is_due && (!is_relaxed || each.replaced)) blocked = true;
    return is_due;
  });
}

void place_before(Fabric& fabric, QueuePair& responder, const std::byte* from, bool is_read) {
  const bool on_gpu = is_on_gpu(fabric, from);
  const bool passes_writes = is_read && !on_gpu && profile_of(responder.context).relaxed_ordering;
  place(responder, [&](const Placement& each) {
    return each.on_gpu == on_gpu && (!passes_writes || each.replaced);
  });
  // The NIC itself knows of the atomics that it has executed for any queue pair.
  for (auto& [number, other] : fabric.queue_pairs) {
    const auto is_there = [&](const Placement& each) { return each.replaced && each.to == from; };
    if (std::ranges::any_of(other.placements, is_there)) {
      place(other, [](const Placement& each) { return each.replaced.has_value(); });
    }
  }
}

void place_all(QueuePair& responder) {
  place(responder, [](const Placement& /*each*/) { return true; });
}

}  // namespace verbs_double
