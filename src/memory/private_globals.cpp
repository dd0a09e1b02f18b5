#include "memory/private_globals.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/bytes.h"
#include "base/cpu.h"
#include "base/text.h"

namespace transom {

PendingPuts& PendingPuts::of(const SymmetricMemory& memory, int pe) {
  return *reinterpret_cast<PendingPuts*>(memory.mapped({SegmentId::control, 0}, pe));
}

// Release: pairs with await(), whose caller then reads the whole word.
void PendingPuts::Entry::finish() {
  finished.fetch_add(1, std::memory_order_release);
  writer.store(0, std::memory_order_relaxed);
  word.store(0, std::memory_order_release);
}

PendingPuts::Entry* PendingPuts::add(uintptr_t word, int writer) {
  for (Entry& entry : entries_) {
    if (uintptr_t unused = 0; !entry.word.compare_exchange_strong(unused, word)) continue;
    entry.writer.store(writer + 1, std::memory_order_relaxed);
    release_fence();  // pairs with a wait's load of the word: one that sees a part sees the entry
    return &entry;
  }
  return nullptr;
}

void PendingPuts::forget_writer(int failed_pe) {
  for (Entry& entry : entries_) {
    if (entry.writer == failed_pe + 1) entry.finish();
  }
}

// Writers in a loop keep a word listed almost constantly, so a change of `finished` counts too.
bool PendingPuts::await(const void* word) const {
  constexpr int patience = 256;  // spins; longer than a small put takes
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    const unsigned before = entry.finished.load(std::memory_order_acquire);
    for (int spins = 0; spins < patience; ++spins, relax_cpu()) {
      if (entry.word.load(std::memory_order_acquire) != reinterpret_cast<uintptr_t>(word) ||
          entry.finished.load(std::memory_order_acquire) != before) {
        return true;
      }
    }
    return false;
  });
}

void PrivateGlobals::attach(int pe, pid_t process, uintptr_t base) {
  const auto own_base = reinterpret_cast<uintptr_t>(memory_[SegmentId::first_static].base());
  neighbours_[pe] = {process, base - own_base};
  std::byte trial{};
  if (copy(false, &trial, {SegmentId::first_static, 0}, {1, 1, 1, 1}, pe)) return;
  problem_ = concat("process_vm_readv fails on PE ", pe, " (", Errno{errno},
                    "); allow ptrace between the PEs");
  neighbours_.erase(pe);
}

bool PrivateGlobals::put(Address to, const void* from, const Blocks& blocks, int pe) const {
  auto* local = static_cast<std::byte*>(const_cast<void*>(from));
  if (blocks.count > 1 || blocks.size > sizeof(uint64_t)) return copy(true, local, to, blocks, pe);
  PendingPuts::Entry* pending = PendingPuts::of(memory_, pe).add(address_on(pe, to), memory_.pe());
  if (pending == nullptr) return false;
  const bool copied = copy(true, local, to, blocks, pe);
  pending->finish();
  return copied;
}

uintptr_t PrivateGlobals::address_on(int pe, Address address) const {
  return reinterpret_cast<uintptr_t>(memory_[address.segment].base()) + address.offset +
         neighbours_.at(pe).displacement;
}

bool PrivateGlobals::get(void* to, Address from, const Blocks& blocks, int pe) const {
  // Read a 2- or 4-byte value as part of its aligned 64-bit word, so that it is not torn.
  const size_t lead = from.offset % sizeof(uint64_t);
  if (blocks.count == 1 && (blocks.size == 2 || blocks.size == 4) && lead % blocks.size == 0) {
    alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> word{};
    if (!get(word.data(), {from.segment, from.offset - lead}, {0, 0, word.size(), 1}, pe))
      return false;
    std::memcpy(to, &word[lead], blocks.size);
    return true;
  }
  const bool copied = copy(false, static_cast<std::byte*>(to), from, blocks, pe);
  acquire_fence();  // as in load_bytes()
  return copied;
}

bool PrivateGlobals::copy(bool put, std::byte* local, Address remote, const Blocks& blocks,
                          int pe) const {
  const pid_t process = neighbours_.at(pe).process;
  const uintptr_t there = address_on(pe, remote);
  const size_t local_stride = blocks.local_stride(put);
  const size_t remote_stride = blocks.remote_stride(put);
  std::array<iovec, 64> ours;
  std::array<iovec, ours.size()> theirs;
  // One call moves less than 2 GiB, so it may end within a block.
  for (size_t done = 0; done < blocks.count * blocks.size;) {
    size_t count = 0;
    for (size_t block = done / blocks.size, skipped = done % blocks.size;
         count < ours.size() && block < blocks.count; ++count, ++block, skipped = 0) {
      ours[count] = {local + block * local_stride + skipped, blocks.size - skipped};
      theirs[count] = {reinterpret_cast<void*>(there + block * remote_stride + skipped),
                       blocks.size - skipped};
    }
    const ssize_t moved = (put ? process_vm_writev : process_vm_readv)(process, ours.data(), count,
                                                                       theirs.data(), count, 0);
    if (moved <= 0) return false;
    done += static_cast<size_t>(moved);
  }
  return true;
}

}  // namespace transom
