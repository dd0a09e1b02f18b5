#include "memory/backing.h"

#include <algorithm>

#include <cstdio>

#include "base/error.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "memory/program.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// Checked here, collectively, so that a shortage for the progress engine is reported only once.
constexpr size_t descriptors_of_engine = 6;

constexpr auto arenas = static_cast<size_t>(SegmentId::gpu);

struct MemoryInfo {
  HeapCapacity capacity;
  uint64_t page_size;
  CgroupIds cgroups;
  uint64_t shares_globals;
};

// Before Linux 5.12, a page that process_vm_writev has pinned may go to the child of a fork.
bool fork_may_lose_writes() {
  std::pair version(0, 0);
  std::sscanf(read_file("/proc/sys/kernel/osrelease").c_str(), "%d.%d", &version.first,
              &version.second);
  return version < std::pair(5, 12) && find_fork();
}

// Descriptors are in the order of segments, but the GPU heap has none.
SegmentId segment_of(size_t descriptor) {
  return static_cast<SegmentId>(descriptor < arenas ? descriptor : descriptor + 1);
}

}  // namespace

Backing::Backing(Bootstrap& bootstrap, const HostMap& host_map, const Settings& settings,
                 const StaticData& statics, size_t ring_size, SymmetricMemory& memory)
    : host_map_(host_map), memory_(memory) {
  agree_on_limits(bootstrap, settings, statics);
  static_assert(sizeof(PendingPuts) <= 4 * KiB);
  const size_t file_size = page_size() + round_up(ring_size, page_size());
  together(bootstrap, [&] {
    if (settings.globals == GlobalsPolicy::shared && !statics.why_private.empty()) {
      fail("TRANSOM_GLOBALS=shared cannot be met: ", statics.why_private);
    }
    heap_.emplace("transom-heap", limits_.capacity, GiB);
    heap_of_child_.emplace(heap_->descriptor(), heap_->range(), limits_.sharers);
    control_file_ = create_memory_file("transom-control");
    lengthen_memory_file(control_file_.get(), file_size);
    control_ = map_shared(control_file_.get(), file_size);
    check_descriptors_available(descriptors_of_engine);
  });
  memory.add({heap_->base(), 0}, true);
  memory.add(control_.range().first(page_size()), true);
  descriptors_ = {heap_->descriptor(), control_file_.get()};
  memory.add({}, true);  // the GPU heap
  for (const StaticRange& range : statics.ranges) {
    const bool no_gap = segment_of(descriptors_.size()) == static_cast<SegmentId>(memory.count());
    memory.add(range.range, range.writable);
    if (no_gap && range.descriptor >= 0) descriptors_.push_back(range.descriptor);
  }
  limits_.sharers.memory_files = descriptors_;
}

void Backing::agree_on_limits(Bootstrap& bootstrap, const Settings& settings,
                              const StaticData& statics) {
  const int host_pes = host_map_.pes_on_this_host();
  const bool shares_globals = !statics.ranges.empty() && statics.ranges.front().descriptor >= 0;
  const Shared infos =
      share(bootstrap, MemoryInfo{heap_capacity(host_pes, settings.transports.shm ? host_pes : 1),
                                  page_size(), memory_cgroups(), shares_globals ? 1U : 0U});
  const bool is_private =
      !statics.why_private.empty() && !statics.ranges.empty() && !fork_may_lose_writes();
  const Shared private_bases = share(
      bootstrap, is_private ? reinterpret_cast<uintptr_t>(statics.ranges.front().range.data()) : 0);

  const int least =
      std::ranges::min(infos.first_pes, {}, [&](int pe) { return infos[pe].capacity.size; });
  limits_ = {.capacity = infos[least].capacity.size,
             .why_no_more = infos[least].capacity.explain(host_map_.name_of(least)),
             .page_size = std::ranges::max(infos.values, {}, &MemoryInfo::page_size).page_size,
             .sharers = {host_pes}};
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    all_share_globals_ &= infos[pe].shares_globals != 0 && host_map_.same_executable(pe);
  }
  for (const int pe : host_map_.pes_of(host_map_.host())) {
    for (const uint64_t cgroup : infos[pe].cgroups) {
      if (cgroup != 0) ++limits_.sharers.of_cgroup[cgroup];
    }
    if (private_bases[pe] != 0 && host_map_.same_executable(pe))
      private_bases_[pe] = private_bases[pe];
  }
}

std::byte* Backing::ring_memory(int pe) const {
  return memory_.mapped({SegmentId::control, page_size()}, pe);
}

void Backing::attach(int pe, pid_t process, const std::vector<Descriptor>& descriptors) {
  if (descriptors.size() < arenas) {
    fail("the memory of ", host_map_.name_of(pe), " did not arrive; raise ulimit -n");
  }
  const size_t count =
      host_map_.same_executable(pe) ? std::min(descriptors.size(), memory_.count() - 1) : arenas;
  for (size_t i = 0; i < count; ++i) {
    const SegmentId id = segment_of(i);
    const size_t size = id == SegmentId::heap      ? heap_->capacity()
                        : id == SegmentId::control ? control_.size()
                                                   : memory_[id].size();
    memory_[id].attach(pe, map_shared(descriptors[i].get(), size));
  }
  limits_.sharers.neighbours.push_back(process);
  if (private_bases_.contains(pe)) private_globals_.attach(pe, process, private_bases_[pe]);
}

}  // namespace transom
