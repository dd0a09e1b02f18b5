// The arguments of an alltoall, as its algorithms use them.
#pragma once

#include "collective/collective.h"
#include "collective/steps.h"

namespace transom {

struct Alltoall {
  Group& group;
  Address dest;
  Address source;
  Spacing spacing;

  size_t members() const { return static_cast<size_t>(group.size()); }
  size_t block() const { return spacing.count * spacing.width; }

  // The block for or from a rank.
  Address source_of(int rank) const {
    return source + rank * spacing.count * spacing.source_stride;
  }
  Address dest_of(int rank) const { return dest + rank * spacing.count * spacing.dest_stride; }

  // So many blocks: out of a source, into a dest, and from the one to the other.
  Blocks packing(size_t blocks = 1) const {
    return {spacing.width, spacing.source_stride, spacing.width, blocks * spacing.count};
  }
  Blocks unpacking(size_t blocks = 1) const {
    return {spacing.dest_stride, spacing.width, spacing.width, blocks * spacing.count};
  }
  Blocks moving() const {
    return {spacing.dest_stride, spacing.source_stride, spacing.width, spacing.count};
  }

  bool is_in_place() const {
    const size_t last = members() * spacing.count - 1;
    return overlap(group.own(dest), last * spacing.dest_stride + spacing.width, group.own(source),
                   last * spacing.source_stride + spacing.width);
  }
};

// One message passes each way between two hosts. The members of a host take turns as its agent.
Async<> exchange_by_agents(Alltoall it);

}  // namespace transom
