#include "memory/static_data.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <list>
#include <mutex>

#include "base/error.h"
#include "base/settings_table.h"
#include "memory/executable.h"
#include "memory/fork_copy.h"
#include "memory/program.h"
#include "memory/shared_pages.h"
#include "topology/system_files.h"

namespace transom {
namespace {

struct State {
  Executable executable;
  std::vector<Executable::Extent> extents = executable.extents();
  std::list<ForkCopy> shared;  // for the first extents; the descriptors are never closed
  std::string why_private;
  pid_t process = getpid();

  std::mutex mutex;
  StaticData published;
};

// These calls do not clear shared pages, and neighbours would keep mapping the old pages.
std::optional<Import> find_page_replacement() {
  return find_import({"madvise", "process_madvise", "mremap"});
}

// Neighbours' mappings would ignore an mprotect. With a stack in static data, a forked child would
// overwrite its parent's frames before any fork handler runs.
std::optional<Import> find_other_hazard() {
  return find_import(
      {"mprotect", "pkey_mprotect", "makecontext", "pthread_attr_setstack", "sigaltstack"});
}

bool sanitizer_present() {
  for (const char* symbol : {"__asan_init", "__hwasan_init", "__msan_init", "__tsan_init"}) {
    if (dlsym(RTLD_DEFAULT, symbol) != nullptr) return true;
  }
  dlerror();  // a failed look-up is not the program's error
  return false;
}

// Returns null if the move is safe. Must not throw: a static executable cannot unwind so early.
const char* why_move_is_unsafe(const Executable& executable) {
  if (executable.statically_linked()) {
    return "the C library is linked statically, and fork changes its variables; link it "
           "dynamically";
  }
  if (!loaded_at_start(reinterpret_cast<const void*>(&sanitizer_present))) {
    return "Transom was loaded by dlopen; link the executable against it";
  }
  if (sanitizer_present()) return "a sanitizer watches them";
  if (executable.has_writable_code()) return "they share pages with code; link without -N";
  const auto threads = keyed_number(read_file("/proc/self/status"), "Threads:");
  if (!threads) return "/proc is not mounted, so other threads cannot be ruled out";
  if (*threads != 1) {
    return "another library started threads before Transom was loaded; link Transom after it";
  }
  return nullptr;
}

constexpr size_t always_shared_size = 64 * MiB;

// A shared page takes memory as soon as it is read, even by a core dump. This limit keeps that cost
// within a quarter of the memory when each CPU runs a PE.
size_t largest_shared_size() {
  const auto cpus = static_cast<size_t>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
  return memory_size() / 4 / cpus;
}

// Why sharing the globals could change the program's behaviour; empty if no reason is found.
std::string find_hazard(const State& state) {
  if (state.executable.defines("malloc")) return "the executable has an allocator of its own";
  if (has_preinit_functions()) return "the executable runs code before any library starts";
  // A copy that a fork handler makes cannot be as exact, or as cheap, as the kernel's.
  for (const auto find : {find_fork, find_page_replacement, find_other_hazard}) {
    if (const std::optional<Import> call = find())
      return concat(call->importer, " calls ", call->function);
  }
  size_t size = 0;
  for (const auto& extent : state.extents) size += extent.writable ? extent.pages.size() : 0;
  if (size <= always_shared_size || size <= largest_shared_size()) return "";
  return concat("they are ", Bytes{size},
                ", and would take that much memory if they were only read");
}

std::string why_not_to_share(const State& state) {
  if (const char* reason = why_move_is_unsafe(state.executable)) return reason;
  const GlobalsPolicy policy = read_early_setting("TRANSOM_GLOBALS").globals;
  if (policy == GlobalsPolicy::unshared) return "TRANSOM_GLOBALS is private";
  const std::string hazard = policy == GlobalsPolicy::automatic ? find_hazard(state) : "";
  return hazard.empty() ? "" : hazard + "; TRANSOM_GLOBALS=shared overrides that";
}

void share_writable_extents(State& state) {
  state.why_private = why_not_to_share(state);
  if (!state.why_private.empty()) return;
  for (const auto& extent : state.extents) {
    if (!extent.writable) continue;
    state.shared.emplace_back(share_pages(extent.pages, extent.initialized).release(),
                              extent.pages);
  }
}

// Never destroyed, because exit handlers may still use the library, or fork.
State& state() {
  static State* const state = [] {
    auto* fresh = new State;
    ForkCopy::register_handlers();
    if (fresh->extents.size() > max_static_ranges) fresh->extents.resize(max_static_ranges);
    try {
      share_writable_extents(*fresh);
    } catch (const Error& error) {
      fresh->why_private = error.what();
    }
    return fresh;
  }();
  return *state;
}

// Runs before main, because MPI_Init starts threads, and copy relocations put MPI's variables here.
// With static linking, the priority runs this before the executable's own constructors.
[[gnu::constructor(101)]] void share_at_load() {
  const int saved = errno;
  state();
  errno = saved;
}

std::string why_private_now(const State& state) {
  if (!state.why_private.empty()) return state.why_private;
  if (state.process != getpid()) return "this process was forked from the one that loaded Transom";
  for (const ForkCopy& pages : state.shared) {
    if (pages.descriptor() < 0) return "the program closed Transom's descriptors";
    if (!pages.is_mapped()) return "the program mapped other memory over some of them";
  }
  return "";
}

StaticData describe(const State& state, std::string why_private) {
  StaticData data{
      .ranges = {}, .identity = state.executable.identity(), .why_private = std::move(why_private)};
  data.may_replace_pages = !data.why_private.empty() && find_page_replacement();
  auto shared = state.shared.begin();
  for (const auto& extent : state.extents) {
    const bool has_file = extent.writable && data.why_private.empty();
    data.ranges.push_back({extent.pages, extent.writable, has_file ? shared++->descriptor() : -1});
  }
  return data;
}

}  // namespace

const StaticData& static_data() {
  State& current = state();
  const std::lock_guard lock(current.mutex);
  std::string why_private = why_private_now(current);
  // Earlier callers may still be reading `published`, so rewrite it only if it has changed.
  if (current.published.ranges.empty() || why_private != current.published.why_private) {
    current.published = describe(current, std::move(why_private));
  }
  return current.published;
}

bool shared_globals_were_replaced() {
  State& current = state();
  const std::lock_guard lock(current.mutex);
  return current.published.why_private.empty() &&
         !std::ranges::all_of(current.shared, &ForkCopy::is_mapped);
}

}  // namespace transom
