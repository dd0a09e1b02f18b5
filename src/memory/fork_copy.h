// A forked child would share a memfd's pages with its parent. This class gives the child a private
// copy instead, as of the fork and with the same protections.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <span>

#include "base/owned.h"
#include "memory/limits.h"
#include "memory/snapshot.h"

namespace transom {

class ForkCopy : Immovable {
 public:
  // Call this as early as possible: the handlers that are registered first run last before a fork,
  // and first in the child.
  static void register_handlers();

  // The file is mapped at `range`; both must outlive this object. A heap passes `sharers`, and the
  // child gets no heap unless memory suffices for a copy by every sharer. The child also lacks heap
  // pages that are written during the fork, as they would not match its other memory.
  ForkCopy(int descriptor, std::span<std::byte> range, std::optional<Sharers> sharers = {});
  ~ForkCopy();

  // Returns -1 in a forked child, and after the program has closed the descriptor.
  int descriptor() const;

  // False once the program has mapped something else over a part of the range, or unmapped it.
  bool is_mapped() const;

 private:
  struct List;
  struct Changes;

  static List& list();
  static void check_room();
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  void make_room();
  void find_changes(Changes& changes) const;
  void install(std::string_view maps);
  void install(std::span<std::byte> part, int protection);
  void withhold(const Changes& changes) const;

  int descriptor_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  std::span<std::byte> range_;
  std::shared_ptr<const Sharers> sharers_;
  Snapshot::Source source_{};  // during a fork
  ForkCopy* next_ = nullptr;
};

}  // namespace transom
