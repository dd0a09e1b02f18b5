#include "memory-model/checker/checker.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory_resource>
#include <optional>
#include <vector>

// Not relacy.hpp, whose macros replace new, delete and the names of the memory orders.
#include <relacy/atomic.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/var.hpp>

namespace transom::model {
namespace {

using std::memory_order;
using Accesses = rl::var_data_impl<thread_count>;

// Plain accesses race with both kinds, and atomic ones only with plain ones.
struct Byte {
  Accesses plain;
  Accesses atomic;
};

// Memory holds an atomic word's latest value, and this its last few.
struct History {
  rl::atomic_data_impl<thread_count> stores;
  std::array<uint64_t, rl::atomic_history_size> values;
  size_t size;
};

struct Step {
  int thread;
  const char* what;
  const void* word;
  uint64_t value;
  uintptr_t site;
};

// Relacy replaces operator new in this library, and would take our blocks for the scenario's leaks.
std::array<std::byte, size_t{64} << 20> arena;

struct Execution {
  std::pmr::monotonic_buffer_resource memory{arena.data(), arena.size(),
                                             std::pmr::null_memory_resource()};
  std::pmr::map<uintptr_t, Byte> bytes{&memory};
  std::pmr::map<uintptr_t, History> words{&memory};
  std::pmr::map<std::pair<const void*, int>, void*> thread_locals{&memory};
  std::pmr::vector<Step> steps{&memory};
  const char* failure = "a wait never ends";  // which Relacy finds by itself
};

Search search;
std::optional<Execution> execution{std::in_place};
bool threads_run = false;  // otherwise accesses go straight to memory

struct Suite : rl::test_suite<Suite, thread_count> {
  void before() {
    execution.emplace();
    scenario = search.make();
    threads_run = true;
  }

  void thread(unsigned index) const { scenario->run(index); }

  void after() const {
    threads_run = false;
    scenario->finish();
    delete scenario;
  }

  Scenario* scenario = nullptr;
};

rl::thread_info<thread_count>& self() {
  return *static_cast<rl::thread_info<thread_count>*>(rl::ctx().threadx_);
}

void note(const char* what, const void* word, uint64_t value, uintptr_t site) {
  execution->steps.push_back({self().index_, what, word, value, site});
}

void check_race(bool is_ordered, const void* byte, bool writes, uintptr_t site) {
  if (is_ordered) return;
  note(writes ? "racing write" : "racing read", byte, 0, site);
  expect(false, "a data race");
}

// Whether all of `earlier` that conflicts with this access happens before it.
bool follows(Accesses earlier, bool writes) {
  return writes ? earlier.store(self()) : earlier.load(self());
}

memory_order order_at(uintptr_t site, memory_order order) {
  const bool is_weakened = std::ranges::count(search.weakened, site) != 0;
  return is_weakened ? std::min(order, search.weaker) : order;
}

uint64_t latest(const AtomicAccess& access) {
  uint64_t value = 0;
  std::memcpy(&value, access.word, access.size);
  return value;
}

// Lets another thread go first. A word's history starts with a value that every thread may read.
History& begin(const AtomicAccess& access) {
  rl::ctx().sched();
  const auto [entry, is_new] =
      execution->words.try_emplace(reinterpret_cast<uintptr_t>(access.word));
  History& history = entry->second;
  if (is_new) {
    const unsigned first = rl::ctx().threadx_->atomic_init(&history.stores);
    std::ranges::fill(history.stores.history_[first].first_seen_order_, rl::timestamp_t(-1));
    history.values[first] = latest(access);
    history.size = access.size;
  }
  expect(history.size == access.size, "the checker cannot follow atomics of two sizes on one word");
  return history;
}

// Returns `value`.
uint64_t end(const AtomicAccess& access, const char* what, bool writes, uint64_t value) {
  note(what, access.word, value, access.site);
  const rl::timestamp_t now = self().own_acq_rel_order_;
  for (size_t i = 0; i < access.size; ++i) {
    Byte& byte = execution->bytes[reinterpret_cast<uintptr_t>(access.word) + i];
    check_race(follows(byte.plain, writes), access.word, writes, access.site);
    (writes ? byte.atomic.store_acq_rel_timestamp_
            : byte.atomic.load_acq_rel_timestamp_)[self().index_] = now;
  }
  if (writes) std::memcpy(access.word, &value, access.size);
  return value;
}

unsigned record_update(History& history, memory_order order) {
  rl::thread_info_base& thread = self();
  bool unused = false;
  switch (order) {
    case memory_order::relaxed: return thread.atomic_rmw_relaxed(&history.stores, unused);
    case memory_order::consume:
    case memory_order::acquire: return thread.atomic_rmw_acquire(&history.stores, unused);
    case memory_order::release: return thread.atomic_rmw_release(&history.stores, unused);
    case memory_order::acq_rel: return thread.atomic_rmw_acq_rel(&history.stores, unused);
    default: return thread.atomic_rmw_seq_cst(&history.stores, unused);
  }
}

void finish_update(History& history, const AtomicAccess& access, uint64_t value) {
  value &= UINT64_MAX >> (64 - 8 * access.size);
  history.values[record_update(history, order_at(access.site, access.order))] = value;
  end(access, "update", true, value);
}

bool passes(rl::scheduler_type_e scheduler, const char* kind) {
  std::ostream silence(nullptr);
  rl::test_params params;
  params.output_stream = params.progress_stream = &silence;
  params.output_history = true;  // or it would run a failed execution again
  params.search_type = scheduler;
  params.context_bound = search.preemptions;
  params.iteration_count = search.random_executions;
  const bool passed = rl::simulate<Suite>(params);
  threads_run = false;
  if (passed) {
    std::printf("%" PRIu64 " %s\n", params.stop_iteration, kind);
    return true;
  }
  std::printf("%s\n", execution->failure);
  constexpr size_t most_shown = 100;
  const std::span steps(execution->steps);
  for (const Step& step : steps.first(std::min(steps.size(), most_shown))) {
    std::printf("  thread %d: %s %p = %#" PRIx64 " at %#" PRIxPTR "\n", step.thread, step.what,
                step.word, step.value, step.site);
  }
  return false;
}

}  // namespace

bool explore(const Search& wanted) {
  search = wanted;
  return passes(rl::sched_bound, "systematic") && passes(rl::sched_random, "random");
}

void expect(bool holds, const char* what) {
  if (holds) return;
  execution->failure = what;
  rl::ctx().fail_test(nullptr, rl::test_result_user_assert_failed, {});
}

void yield() {
  if (threads_run) rl::ctx().yield(1, {});
}

void access(const void* start, size_t size, bool writes, uintptr_t site) {
  if (!threads_run) return;
  const auto first = reinterpret_cast<uintptr_t>(start);
  for (uintptr_t at = first; at != first + size; ++at) {
    Byte& byte = execution->bytes[at];
    check_race(follows(byte.atomic, writes), start, writes, site);
    check_race(writes ? byte.plain.store(self()) : byte.plain.load(self()), start, writes, site);
  }
  if (!writes) return;
  auto word = execution->words.lower_bound(first - (sizeof(uint64_t) - 1));
  while (word != execution->words.end() && word->first < first + size) {
    word = word->first + word->second.size > first ? execution->words.erase(word) : std::next(word);
  }
}

void forget(const void* start, size_t size) {
  if (!threads_run) return;
  const auto first = reinterpret_cast<uintptr_t>(start);
  const auto erase = [&](auto& map) {
    map.erase(map.lower_bound(first), map.lower_bound(first + size));
  };
  erase(execution->bytes);
  erase(execution->words);
}

uint64_t load(const AtomicAccess& access) {
  if (!threads_run) return latest(access);
  History& history = begin(access);
  rl::thread_info_base& thread = self();
  const memory_order order = order_at(access.site, access.order);
  const unsigned index =
      order == memory_order::relaxed   ? thread.atomic_load_relaxed(&history.stores)
      : order == memory_order::seq_cst ? thread.atomic_load_seq_cst(&history.stores)
                                       : thread.atomic_load_acquire(&history.stores);
  return end(access, "load", false, history.values.at(index));
}

void store(const AtomicAccess& access, uint64_t value) {
  if (!threads_run) return void(std::memcpy(access.word, &value, access.size));
  History& history = begin(access);
  rl::thread_info_base& thread = self();
  const memory_order order = order_at(access.site, access.order);
  const unsigned index =
      order == memory_order::relaxed   ? thread.atomic_store_relaxed(&history.stores)
      : order == memory_order::seq_cst ? thread.atomic_store_seq_cst(&history.stores)
                                       : thread.atomic_store_release(&history.stores);
  // Relacy lets a thread's relaxed store extend its own release sequence, which C++20 does not.
  if (order == memory_order::relaxed) {
    std::ranges::copy(self().release_fence_order_, history.stores.history_[index].acq_rel_order_);
  }
  history.values[index] = end(access, "store", true, value);
}

uint64_t update(const AtomicAccess& access, uint64_t (*combine)(uint64_t, uint64_t),
                uint64_t operand) {
  History* history = threads_run ? &begin(access) : nullptr;
  const uint64_t old = latest(access);
  const uint64_t value = combine(old, operand);
  history != nullptr ? finish_update(*history, access, value) : store(access, value);
  return old;
}

uint64_t compare_swap(const AtomicAccess& access, uint64_t compare, uint64_t value,
                      memory_order on_failure) {
  History* history = threads_run ? &begin(access) : nullptr;
  const uint64_t old = latest(access);
  if (old == compare) {
    history != nullptr ? finish_update(*history, access, value) : store(access, value);
  } else if (history != nullptr) {
    rl::thread_info_base& thread = self();
    order_at(access.site, on_failure) == memory_order::relaxed
        ? thread.atomic_load_relaxed_rmw(&history->stores)
        : thread.atomic_load_acquire_rmw(&history->stores);
    end(access, "failed swap", false, old);
  }
  return old;
}

void fence(memory_order order, uintptr_t site) {
  if (!threads_run) return;
  switch (order_at(site, order)) {
    case memory_order::relaxed: return;
    case memory_order::consume:
    case memory_order::acquire: rl::ctx().atomic_thread_fence_acquire(); break;
    case memory_order::release: rl::ctx().atomic_thread_fence_release(); break;
    case memory_order::acq_rel: rl::ctx().atomic_thread_fence_acq_rel(); break;
    case memory_order::seq_cst: rl::ctx().atomic_thread_fence_seq_cst(); break;
  }
  note("fence", nullptr, 0, site);
}

void* own_copy(const void* variable, size_t size, const void* initial) {
  void*& copy = execution->thread_locals[{variable, threads_run ? self().index_ : -1}];
  if (copy == nullptr) {
    copy = execution->memory.allocate(size);
    initial != nullptr ? std::memcpy(copy, initial, size) : std::memset(copy, 0, size);
  }
  return copy;
}

}  // namespace transom::model
