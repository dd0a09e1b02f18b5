#include "api/arrays.h"

#include <mutex>
#include <set>

#include "base/log.h"
#include "collective/steps.h"
#include "debug/call_stack.h"

namespace transom::api {
namespace {

bool lies_in_private(Runtime& runtime, const void* pointer) {
  return pointer != nullptr && !runtime.local().memory().locate(pointer);
}

bool is_first_time(const void* call_site) {
  // Never destroyed, since an exit handler may still call a collective.
  static auto& sites = *new std::set<const void*>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return sites.insert(call_site).second;
}

Async<> warn_and_run(Group& group, std::string warning, Requests::Start start) {
  const std::optional<int> first = co_await group.first_rank_with(!warning.empty());
  if (first == group.rank()) log_line(group.pe(), warning);
  co_await start(group);
}

}  // namespace

Address check_array(Runtime& runtime, const Group& group, const char* name, const void* pointer,
                    size_t size, Use access) {
  if (lies_in_private(runtime, pointer)) {
    if (runtime.gpus().holds(pointer)) {
      fail(name, " (", pointer, ") is GPU memory that is not symmetric; allocate it with ",
           "shmem_malloc_with_hints and SHMEMX_MALLOC_CUDA");
    }
    if (size > PTRDIFF_MAX) fail(name, " cannot have ", size, " bytes; is the count negative?");
    return private_address(pointer);
  }
  const Address address = symmetric(runtime, name, pointer, size, access);
  check_reachable(runtime, name, address, group.other_executable());
  return address;
}

void check_beside_gpu(Address dest, Address source) {
  if (!(on_gpu(dest) && is_private(source)) && !(on_gpu(source) && is_private(dest))) return;
  fail(on_gpu(dest) ? "source" : "dest", " is not symmetric, and beside an array in GPU memory it ",
       "must be; use memory from shmem_malloc");
}

Requests::Start with_portability_check(Runtime& runtime, const void* dest, const void* source,
                                       Requests::Start start) {
  const bool in_dest = lies_in_private(runtime, dest);
  const bool in_source = lies_in_private(runtime, source);
  std::string warning;
  if ((in_dest || in_source) && is_first_time(noted_caller)) {
    warning = concat(current_call, ": ",
                     !in_dest     ? "source is"
                     : !in_source ? "dest is"
                                  : "dest and source are",
                     " not symmetric, which works here but is not portable; use memory from "
                     "shmem_malloc, or a global or static variable",
                     CallStack().called_at());
  }
  return [warning, start = std::move(start)](Group& group) {
    return warn_and_run(group, warning, start);
  };
}

}  // namespace transom::api
