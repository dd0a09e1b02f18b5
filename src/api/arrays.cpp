#include "api/arrays.h"

#include <mutex>
#include <set>

#include "base/log.h"
#include "collective/steps.h"
#include "debug/call_stack.h"
#include "memory/host_ranges.h"

namespace transom::api {
namespace {

bool is_unshared_global(const Group& group, Address address) {
  return address.segment >= SegmentId::first_static && group.other_executable() != group.pe();
}

bool lies_in_private(Runtime& runtime, const Group& group, const void* pointer) {
  const std::optional<Address> address = runtime.local().memory().locate(pointer);
  return address ? is_unshared_global(group, *address) : pointer != nullptr;
}

// A compiler may make several calls of one line, and finding the line is slow.
template <class Place>
bool is_first_time(const Place& place) {
  // Never destroyed, since an exit handler may still call a collective.
  static auto& places = *new std::set<Place>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return places.insert(place).second;
}

Async<> warn_and_run(Group& group, std::string warning, Requests::Start start) {
  const std::optional<int> first = co_await group.first_rank_with(!warning.empty());
  if (first == group.rank()) log_line(group.pe(), warning);
  co_await start(group);
}

}  // namespace

bool is_private_array(Runtime& runtime, const char* name, const void* pointer) {
  if (pointer == nullptr || runtime.local().memory().locate(pointer)) return false;
  if (runtime.gpus().holds(pointer)) {
    fail(name, " (", pointer, ") is GPU memory that is not symmetric; allocate it with ",
         "shmem_malloc_with_hints and SHMEMX_MALLOC_CUDA");
  }
  return true;
}

Address check_private_array(Runtime& runtime, const char* name, const void* pointer, size_t size) {
  const auto place = reinterpret_cast<uintptr_t>(pointer);
  const auto heap = reinterpret_cast<uintptr_t>(runtime.local().memory()[SegmentId::heap].base());
  if (place - heap < runtime.heap(SegmentId::heap).capacity())
    fail(name, " (", pointer, ") lies past the end of the heap; check its offset in its block");
  const auto* start = static_cast<const std::byte*>(pointer);
  // Asking the kernel takes ten times as long as a small collective.
  if (place < 4 * KiB || size > PTRDIFF_MAX ||
      (runtime.settings().check && (cpu_would_fault(start) || cpu_would_fault(start + size - 1)))) {
    fail(name, " (", pointer, ") is not memory for all of ", size,
         " bytes; check the pointer and the count");
  }
  return private_address(pointer);
}

Address check_array(Runtime& runtime, const Group& group, const char* name, const void* pointer,
                    size_t size, Use access) {
  if (is_private_array(runtime, name, pointer))
    return check_private_array(runtime, name, pointer, size);
  const Address address = symmetric(runtime, name, pointer, size, access);
  return is_unshared_global(group, address) ? private_address(pointer) : address;
}

void check_beside_gpu(Address dest, Address source) {
  if (!(on_gpu(dest) && is_private(source)) && !(on_gpu(source) && is_private(dest))) return;
  fail(on_gpu(dest) ? "source" : "dest", " is not symmetric, and beside an array in GPU memory it ",
       "must be; use memory from shmem_malloc");
}

Requests::Start with_portability_check(Runtime& runtime, const Group& group, const void* dest,
                                       const void* source, Requests::Start start) {
  const bool in_dest = lies_in_private(runtime, group, dest);
  const bool in_source = lies_in_private(runtime, group, source);
  std::string warning;
  if ((in_dest || in_source) && is_first_time(noted_caller)) {
    warning =
        concat(current_call, ": ",
               !in_dest     ? "source is"
               : !in_source ? "dest is"
                            : "dest and source are",
               " not symmetric, which works here but is not portable; use memory from shmem_malloc",
               group.other_executable() == group.pe() ? ", or a global or static variable" : "",
               CallStack().called_at());
    if (!is_first_time(warning)) warning.clear();
  }
  return [warning, start = std::move(start)](Group& members) {
    return warn_and_run(members, warning, start);
  };
}

}  // namespace transom::api
