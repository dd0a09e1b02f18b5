#include "memory/static_data.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "memory/executable.h"
#include "memory/shared_pages.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// Lives on the heap. Where the library is linked statically its own globals are among the shared
// pages, which a parent and its new child both write until the child has its copy.
struct State {
  Executable executable;
  std::vector<Executable::Extent> extents = executable.extents();
  std::vector<SharedPages> shared;  // of the first extents
  std::string why_private;

  std::mutex mutex;
  StaticData published;
};

State& state();

// Thread-local for the same reason, and because two threads may fork at once.
thread_local std::array<void*, max_static_ranges> fork_copies;

// Ours are registered first, so this runs after the program's own prepare handlers, and
// after_fork_in_child() before its child handlers.
void before_fork() {
  const int saved = errno;
  const auto& shared = state().shared;
  for (size_t i = 0; i < shared.size(); ++i) fork_copies[i] = shared[i].copy();
  errno = saved;
}

void after_fork_in_parent() {
  const auto& shared = state().shared;
  for (size_t i = 0; i < shared.size(); ++i) shared[i].discard(fork_copies[i]);
}

void after_fork_in_child() {
  auto& shared = state().shared;
  for (size_t i = 0; i < shared.size(); ++i) {
    if (shared[i].make_private(fork_copies[i])) continue;
    log_line(no_pe, "a forked child has no room for its own global variables; raise ulimit -v");
    _exit(EXIT_FAILURE);
  }
  shared.clear();
}

bool sanitizer_present() {
  for (const char* symbol : {"__asan_init", "__hwasan_init", "__msan_init", "__tsan_init"}) {
    if (dlsym(RTLD_DEFAULT, symbol) != nullptr) return true;
  }
  dlerror();  // a failed look-up is not the program's error
  return false;
}

// Null if it is safe. This cannot throw: a static executable has no unwind tables so early.
const char* why_move_is_unsafe(const Executable& executable) {
  if (executable.statically_linked()) {
    return "the C library is linked statically, and fork changes its variables; link it "
           "dynamically";
  }
  if (!Executable::loaded_at_start(reinterpret_cast<const void*>(&before_fork))) {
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

void share_writable_extents(State& state) {
  if (const char* reason = why_move_is_unsafe(state.executable)) {
    state.why_private = reason;
    return;
  }
  if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0) {
    throw std::bad_alloc();
  }
  state.shared.reserve(state.extents.size());
  for (const auto& extent : state.extents) {
    if (extent.writable) state.shared.emplace_back(extent.pages, extent.initialized);
  }
}

// Never destroyed, because exit handlers may still use the library, or fork.
State& state() {
  static State* const state = [] {
    auto* fresh = new State;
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

// Before main, because MPI_Init starts threads, and copy relocations put their variables here.
// The priority puts it before the constructors of an executable that holds the library itself.
[[gnu::constructor(101)]] void share_at_load() {
  const int saved = errno;
  state();
  errno = saved;
}

StaticData describe(const State& state) {
  StaticData data{{}, state.published.identity, state.why_private};
  if (data.identity == 0) data.identity = state.executable.identity();
  if (data.why_private.empty() && state.shared.empty()) {
    data.why_private = "this process was forked from the one that loaded Transom";
  }
  for (const SharedPages& pages : state.shared) {
    if (pages.descriptor() < 0) data.why_private = "the program closed Transom's descriptors";
  }
  for (size_t i = 0; i < state.extents.size(); ++i) {
    const auto& extent = state.extents[i];
    const bool shared = extent.writable && data.why_private.empty();
    data.ranges.push_back(
        {extent.pages, extent.writable, shared ? state.shared[i].descriptor() : -1});
  }
  return data;
}

}  // namespace

const StaticData& static_data() {
  State& current = state();
  const std::lock_guard lock(current.mutex);
  StaticData data = describe(current);
  // Earlier callers may be reading it, so it changes only when the answer has.
  if (current.published.ranges.empty() || data.why_private != current.published.why_private) {
    current.published = std::move(data);
  }
  return current.published;
}

}  // namespace transom
