// Access to the globals of neighbours that keep them private. The kernel copies the data directly
// (cross-memory attach), if the system lets one PE trace another.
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

// Lists the words of a PE that neighbours are writing with process_vm_writev. The kernel may write
// byte by byte, so a wait must not trust a listed word. The list starts the control segment.
class alignas(cache_line) PendingPuts {
 public:
  static PendingPuts& of(const SymmetricMemory& memory, int pe);

  struct Entry {
    std::atomic<uintptr_t> word;     // 0 while the entry is free
    std::atomic<int> writer;         // its PE plus one
    std::atomic<unsigned> finished;  // counts the puts that have used the entry

    void finish();
  };

  // Null if the list is full.
  Entry* add(uintptr_t word, int writer);
  void forget_writer(int failed_pe);

  // Spins briefly until the current puts to `word` have ended. Returns whether they have.
  bool await(const void* word) const;

 private:
  std::array<Entry, 8> entries_;
};

// All attach() calls happen before a second thread uses this object.
class PrivateGlobals : Immovable {
 public:
  explicit PrivateGlobals(const SymmetricMemory& memory) : memory_(memory) {}

  // `pe` runs our executable, and has the first static segment at `base`.
  void attach(int pe, pid_t process, uintptr_t base);

  // Why some neighbour's globals can be reached only by message; empty if all can be copied.
  const std::string& problem() const { return problem_; }

  bool reaches(Address address, int pe) const {
    return !neighbours_.empty() && address.segment >= SegmentId::first_static &&
           neighbours_.contains(pe);
  }

  // On true, the transfer is complete. On false, the caller sends a message instead, and the
  // message path diagnoses the error.
  bool put(Address to, const void* from, const Blocks& blocks, int pe) const;
  bool get(void* to, Address from, const Blocks& blocks, int pe) const;

 private:
  struct Neighbour {
    pid_t process;
    uintptr_t displacement;  // the neighbour's base address minus ours
  };

  uintptr_t address_on(int pe, Address address) const;
  bool copy(bool put, std::byte* local, Address remote, const Blocks& blocks, int pe) const;

  const SymmetricMemory& memory_;
  std::map<int, Neighbour> neighbours_;
  std::string problem_;
};

}  // namespace transom
