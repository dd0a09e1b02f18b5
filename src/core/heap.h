// The symmetric heap, which grows inside the calls that allocate. Every call is collective over
// the world, is a barrier, and throws JobError when the PEs' arguments differ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/error.h"
#include "base/owned.h"
#include "memory/allocator.h"

namespace transom {

class Context;
class Node;
class Team;

class Heap : Immovable {
 public:
  // With `verbose` every allocation that fails says why, and otherwise only the first.
  Heap(Node& node, Team& world, Context& context, bool verbose);

  // These return null on every PE when the memory cannot be had. No size is 0.
  void* allocate(size_t size, size_t alignment, bool zeroed);
  void* reallocate(void* block, size_t size);

  void release(void* block);

 private:
  enum class Request : uint8_t { allocate, reallocate, release };

  struct Block {
    size_t offset;
    size_t size;
  };

  void agree(Request request, size_t size, size_t detail);
  std::optional<size_t> grow_and_allocate(size_t size, size_t alignment);
  void explain(size_t size, const JobError& failure);
  Block find(const void* block) const;
  size_t heap_size() const;

  Node& node_;
  Team& world_;
  Context& context_;
  std::byte* base_;
  Allocator allocator_;
  bool verbose_;
  bool explained_ = false;
};

}  // namespace transom
