// Linux lets a forked child share a memfd with its parent. This gives the child a copy of its own
// instead, as of the fork and with the same protections.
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
  // Call it as early as possible. The handlers that are registered first are the last to run before
  // a fork, and the first to run in the child.
  static void register_handlers();

  // The file is mapped at `range`, and both outlive this. A heap comes with its `sharers`: if they
  // could not all have a copy, the child gets none. Nor does it get the pages of a heap that are
  // written during the fork, since those would not match the rest of its memory.
  ForkCopy(int descriptor, std::span<std::byte> range, std::optional<Sharers> sharers = {});
  ~ForkCopy();

  // -1 in a child, and once the program has closed it, as one that closes every descriptor does.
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
