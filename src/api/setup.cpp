// Starting, ending, and questions about the job.
#include <cstring>

#include "api/arguments.h"
#include "api/boundary.h"
#include "base/error.h"
#include "rma/weak_ordering.h"

using namespace transom;
using namespace transom::api;

static_assert(SHMEM_THREAD_SINGLE == static_cast<int>(ThreadLevel::single) &&
              SHMEM_THREAD_FUNNELED == static_cast<int>(ThreadLevel::funneled) &&
              SHMEM_THREAD_SERIALIZED == static_cast<int>(ThreadLevel::serialized) &&
              SHMEM_THREAD_MULTIPLE == static_cast<int>(ThreadLevel::multiple));
static_assert(sizeof SHMEM_VENDOR_STRING <= SHMEM_MAX_NAME_LEN);

namespace transom::api {
namespace {

// my_pe() and n_pes() have a fast path, because programs call them in inner loops.
int my_pe(const char* call) noexcept {
  if (const Team* world = slot_for(ContextId::standard).team) [[likely]] {
    return world->rank();
  }
  return guarded(call, [](Runtime& runtime) { return runtime.local().pe(); });
}

int n_pes(const char* call) noexcept {
  if (const Team* world = slot_for(ContextId::standard).team) [[likely]] {
    return world->size();
  }
  return guarded(call, [](Runtime& runtime) { return runtime.local().pes(); });
}

// The address of `pointer`, if it is symmetric with `pe`.
std::optional<Address> shared_with(const LocalPe& local, const void* pointer, int pe) {
  if (pe < 0 || pe >= local.pes()) return std::nullopt;
  const std::optional<Address> address = local.memory().locate(pointer);
  if (!address || address->segment == SegmentId::control ||
      (address->segment >= SegmentId::first_static && !local.host_map().same_executable(pe))) {
    return std::nullopt;
  }
  return address;
}

}  // namespace
}  // namespace transom::api

void pshmem_init() {
  guarded_any_time("shmem_init", [] { initialize("shmem_init", ThreadLevel::serialized); });
}
TRANSOM_ALIAS(shmem_init);

int pshmem_init_thread(int requested, int* provided) {
  constexpr const char* call = "shmem_init_thread";
  return guarded_any_time(call, [&] {
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE) {
      fail("the thread level is ", requested,
           "; use SHMEM_THREAD_SINGLE, _FUNNELED, _SERIALIZED or _MULTIPLE");
    }
    const ThreadLevel level = initialize(call, static_cast<ThreadLevel>(requested));
    if (provided != nullptr) *provided = static_cast<int>(level);
    return 0;
  });
}
TRANSOM_ALIAS(shmem_init_thread);

void pstart_pes(int /*npes*/) {
  guarded_any_time("start_pes", [] { initialize_once("start_pes"); });
}
TRANSOM_ALIAS(start_pes);

void pshmem_finalize() { guarded_any_time("shmem_finalize", finalize); }
TRANSOM_ALIAS(shmem_finalize);

void pshmem_global_exit(int status) {
  guarded_any_time("shmem_global_exit", [=] { exit_job(status); });
  __builtin_unreachable();
}
TRANSOM_ALIAS(shmem_global_exit);

void pshmem_query_initialized(int* initialized) {
  guarded_any_time("shmem_query_initialized", [&] {
    check_not_null("initialized", initialized);
    *initialized = is_initialized() ? 1 : 0;
  });
}
TRANSOM_ALIAS(shmem_query_initialized);

void pshmem_query_thread(int* provided) {
  guarded_any_time("shmem_query_thread", [&] {
    check_not_null("provided", provided);
    *provided = static_cast<int>(thread_level());
  });
}
TRANSOM_ALIAS(shmem_query_thread);

int pshmem_my_pe() { return my_pe("shmem_my_pe"); }
TRANSOM_ALIAS(shmem_my_pe);

int pshmem_n_pes() { return n_pes("shmem_n_pes"); }
TRANSOM_ALIAS(shmem_n_pes);

int p_my_pe() { return my_pe("_my_pe"); }
TRANSOM_ALIAS(_my_pe);

int p_num_pes() { return n_pes("_num_pes"); }
TRANSOM_ALIAS(_num_pes);

int pshmem_pe_accessible(int pe) {
  return guarded("shmem_pe_accessible", [&](Runtime& runtime) {
    const HostMap& host_map = runtime.local().host_map();
    return pe >= 0 && pe < host_map.pes() && host_map.same_executable(pe) ? 1 : 0;
  });
}
TRANSOM_ALIAS(shmem_pe_accessible);

int pshmem_addr_accessible(const void* addr, int pe) {
  return guarded("shmem_addr_accessible",
                 [&](Runtime& runtime) { return shared_with(runtime.local(), addr, pe) ? 1 : 0; });
}
TRANSOM_ALIAS(shmem_addr_accessible);

void* pshmem_ptr(const void* dest, int pe) {
  std::byte* there = nullptr;
  if (find_mapped(ContextId::standard, dest, 1, pe, there)) [[likely]] {
    return there;
  }
  return guarded("shmem_ptr", [&](Runtime& runtime) -> void* {
    const std::optional<Address> address = shared_with(runtime.local(), dest, pe);
    std::byte* view = address ? runtime.gpus().view(*address, pe) : nullptr;
    if (view != nullptr && runtime.weak_ordering() != nullptr)
      runtime.weak_ordering()->allow_stores_to(pe);
    return view;
  });
}
TRANSOM_ALIAS(shmem_ptr);

void pshmem_info_get_version(int* major, int* minor) {
  guarded_any_time("shmem_info_get_version", [&] {
    check_not_null("major", major);
    check_not_null("minor", minor);
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
  });
}
TRANSOM_ALIAS(shmem_info_get_version);

void pshmem_info_get_name(char* name) {
  guarded_any_time("shmem_info_get_name", [&] {
    check_not_null("name", name);
    std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
  });
}
TRANSOM_ALIAS(shmem_info_get_name);

void pshmem_pcontrol(int level, ...) {
  guarded_any_time("shmem_pcontrol", [=] { pause_profile(level <= 0); });
}
TRANSOM_ALIAS(shmem_pcontrol);
