// The global variables of neighbours that do not share them. The kernel copies to and from those
// directly (cross-memory attach), if the system lets one PE trace another.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <map>
#include <string>

#include "base/blocks.h"
#include "base/bytes.h"
#include "memory/segment.h"

namespace transom {

// The words of a PE that neighbours are having the kernel write. It may do that byte by byte, so a
// wait must not trust such a word. The list lies at the end of the PE's control segment.
class alignas(cache_line) PendingPuts {
 public:
  static PendingPuts& of(const SymmetricMemory& memory, int pe);

  struct Entry {
    std::atomic<uintptr_t> word;  // 0 while the entry is free
    std::atomic<int> writer;
    std::atomic<unsigned> finished;  // counts the puts that have used the entry

    void finish();
  };

  // Null if the list is full.
  Entry* add(uintptr_t word, int writer);
  void forget_writer(int failed_pe);

  // Waits a moment for the puts to `word` that are under way now. Returns whether they have ended.
  bool await(const void* word) const;

 private:
  std::array<Entry, 8> entries_;
};

// It is filled before a second thread looks.
class PrivateGlobals : Immovable {
 public:
  explicit PrivateGlobals(const SymmetricMemory& memory) : memory_(memory) {}

  // `pe` runs our executable, and has the first static segment at `base`.
  void attach(int pe, pid_t process, uintptr_t base);

  // Why some neighbour's can be reached only by message; empty if none.
  const std::string& problem() const { return problem_; }

  bool reaches(Address address, int pe) const {
    return !neighbours_.empty() && address.segment >= SegmentId::first_static &&
           neighbours_.contains(pe);
  }

  // These are complete when they return true. With false the caller sends a message instead, which
  // also finds out what is wrong.
  bool put(Address to, const void* from, const Blocks& blocks, int pe) const;
  bool get(void* to, Address from, const Blocks& blocks, int pe) const;

 private:
  struct Neighbour {
    pid_t process;
    uintptr_t displacement;  // of its variables from ours
  };

  uintptr_t address_on(int pe, Address address) const;
  bool copy(bool put, std::byte* local, Address remote, const Blocks& blocks, int pe) const;

  const SymmetricMemory& memory_;
  std::map<int, Neighbour> neighbours_;
  std::string problem_;
};

}  // namespace transom
