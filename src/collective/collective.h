// The collectives as tasks, with sizes in bytes. Arguments are valid, nonzero in size and, unless
// noted, the same on every member. No collective accesses a member's arrays before that member
// enters or after it leaves.
//
// Unless one is GPU memory, each member's arrays may lie anywhere. Where members would read or
// write each other's arrays, they first check that they can, and otherwise send the data.
#pragma once

#include <functional>

#include "collective/group.h"

namespace transom {

enum class RootDest : uint8_t { written, untouched };

// `root` is a rank.
Async<> broadcast(Group& group, Address dest, Address source, size_t size, int root,
                  RootDest root_dest);

Async<> fcollect(Group& group, Address dest, Address source, size_t size);

// The sizes may differ, and be 0. Unless all are, `find_dest` is given their sum; it may throw.
using FindDest = std::function<Address(size_t total)>;
Async<> collect(Group& group, FindDest find_dest, Address source, size_t size);

// Each member sends `count` elements to each member. Strides are in bytes.
struct Spacing {
  size_t count;
  size_t width;
  size_t dest_stride;
  size_t source_stride;

  static Spacing dense(size_t block) { return {1, block, block, block}; }
};

Async<> alltoall(Group& group, Address dest, Address source, Spacing spacing);

// For reduce() and scan(), dest and source are the same array or disjoint.
Async<> reduce(Group& group, Address dest, Address source, size_t size, Operation operation);

enum class ScanKind : uint8_t { inclusive, exclusive };

Async<> scan(Group& group, Address dest, Address source, size_t size, Element element,
             ScanKind kind);

}  // namespace transom
