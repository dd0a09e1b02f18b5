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
  // could not all have a copy, or no copy is of one moment, the child gets none.
  ForkCopy(int descriptor, std::span<std::byte> range, std::optional<Sharers> sharers = {});
  ~ForkCopy();

  // -1 in a child, and once the program has closed it, as one that closes every descriptor does.
  int descriptor() const;

 private:
  struct List;

  static List& list();
  static void check_room();
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();
  static bool take_snapshot();

  void make_room();
  void discard();
  void install(std::string_view maps);
  void install(std::span<std::byte> part, int protection);

  int descriptor_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  std::span<std::byte> range_;
  std::shared_ptr<const Sharers> sharers_;
  Snapshot::Source source_{};  // during a fork
  ForkCopy* next_ = nullptr;
};

}  // namespace transom
