// The memory behind this PE's segments, and the mappings of its neighbours' segments.
#pragma once

#include <optional>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "memory/arena.h"
#include "memory/segment.h"
#include "memory/static_data.h"
#include "route/directory.h"

namespace transom {

class Backing : Immovable {
 public:
  // Collective. Adds every segment to `memory`, the heap still empty.
  Backing(Bootstrap& bootstrap, const Directory& directory, const Settings& settings,
          const StaticData& statics, size_t control_size, SymmetricMemory& memory);

  // For the heap and the control segment.
  Arena& arena(SegmentId segment) { return segment == SegmentId::heap ? *heap_ : *control_; }

  // What a neighbour needs to map our segments, and what we do with a neighbour's.
  const std::vector<int>& descriptors() const { return descriptors_; }
  void attach(int pe, const std::vector<Descriptor>& descriptors);

 private:
  const Directory& directory_;
  SymmetricMemory& memory_;
  std::optional<Arena> heap_;
  std::optional<Arena> control_;
  std::vector<int> descriptors_;  // by segment, as far as they have one
};

}  // namespace transom
