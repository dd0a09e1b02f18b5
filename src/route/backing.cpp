#include "route/backing.h"

#include <algorithm>

#include "base/error.h"
#include "memory/limits.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

// It is built next, and outside an agreement: each PE would report a lack on its own.
constexpr size_t descriptors_of_engine = 5;

constexpr auto arenas = static_cast<size_t>(SegmentId::gpu);

// Descriptors are in the order of segments, but the GPU heap has none.
SegmentId segment_of(size_t descriptor) {
  return static_cast<SegmentId>(descriptor < arenas ? descriptor : descriptor + 1);
}

}  // namespace

Backing::Backing(Bootstrap& bootstrap, const Directory& directory, const Settings& settings,
                 const StaticData& statics, size_t control_size, SymmetricMemory& memory)
    : directory_(directory), memory_(memory) {
  const int host_pes = directory.pes_on_this_host();
  const auto capacities =
      allgather(bootstrap, heap_capacity(host_pes, settings.transports.shm ? host_pes : 1));
  const size_t capacity = *std::min_element(capacities.begin(), capacities.end());
  control_size = round_up(control_size, page_size());
  together(bootstrap, [&] {
    if (settings.symmetric_size > capacity) {
      const std::string advice = address_limit_advice();
      fail("SHMEM_SYMMETRIC_SIZE asks for ", Bytes{settings.symmetric_size},
           ", but each PE's share of its host is ", Bytes{capacity},
           "; lower it, or unset it to let the heap grow as needed", advice);
    }
    const size_t heap_size = round_up(settings.symmetric_size, huge_page_size);
    check_memory_available(heap_size + control_size, host_pes);
  });
  together(bootstrap, [&] {
    heap_.emplace("transom-heap", capacity, GiB);
    control_.emplace("transom-control",
                     std::max(round_up(control_size, huge_page_size), huge_page_size),
                     huge_page_size);
    if (control_size > 0) control_->grow(control_size);
    check_descriptors_available(descriptors_of_engine);
  });
  for (const Arena* arena : {&*heap_, &*control_}) {
    memory.add({arena->base(), arena->size()}, true);
    descriptors_.push_back(arena->descriptor());
  }
  memory.add({}, true);  // the GPU heap
  for (const StaticRange& range : statics.ranges) {
    const bool no_gap = segment_of(descriptors_.size()) == static_cast<SegmentId>(memory.count());
    memory.add(range.range, range.writable);
    if (no_gap && range.descriptor >= 0) descriptors_.push_back(range.descriptor);
  }
}

void Backing::attach(int pe, const std::vector<Descriptor>& descriptors) {
  if (descriptors.size() < arenas) {
    fail("the memory of ", directory_.name_of(pe), " did not arrive; raise ulimit -n");
  }
  const size_t count =
      directory_.same_executable(pe) ? std::min(descriptors.size(), memory_.count() - 1) : arenas;
  for (size_t i = 0; i < count; ++i) {
    const SegmentId id = segment_of(i);
    const size_t size = i < arenas ? arena(id).capacity() : memory_[id].size();
    memory_[id].attach(pe, map_shared(descriptors[i].get(), size));
  }
}

}  // namespace transom
