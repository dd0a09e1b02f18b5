#include "api/waits.h"

#include "api/arguments.h"
#include "api/boundary.h"
#include "base/error.h"
#include "cuda/host_copy.h"
#include "rma/weak_ordering.h"
#include "runtime/objects.h"
#include "runtime/polling.h"

namespace transom::api {
namespace {

Comparison comparison_of(int cmp) {
  switch (cmp) {
    case SHMEM_CMP_EQ: return {.less = false, .equal = true, .greater = false};
    case SHMEM_CMP_NE: return {.less = true, .equal = false, .greater = true};
    case SHMEM_CMP_GT: return {.less = false, .equal = false, .greater = true};
    case SHMEM_CMP_GE: return {.less = false, .equal = true, .greater = true};
    case SHMEM_CMP_LT: return {.less = true, .equal = false, .greater = false};
    case SHMEM_CMP_LE: return {.less = true, .equal = true, .greater = false};
    default: fail("cmp is ", cmp, "; use SHMEM_CMP_EQ, _NE, _GT, _GE, _LT or _LE");
  }
}

std::string describe(const WaitSet& set, size_t start) {
  size_t index = set.first_pending(start);
  if (index == set.count) index = start;  // all words were satisfied just now
  const void* word = static_cast<const std::byte*>(set.words) + index * set.width;
  return concat(describe_object(runtime(), word), " ", set.describe(index),
                set.count == 1
                    ? ""
                    : concat(" (element ", index, " of the ", set.count, " that it watches)"));
}

// `start` is the first word that may still matter.
template <class Done>
void wait_on(const WaitSet& set, Progress& progress, Done&& done, const size_t& start = 0) {
  wait_until(progress, done, [&] { return describe(set, start); });
  runtime().gpus().flush();
  end_polling(set.words);
}

void note_test(const WaitSet& set, Progress& progress, bool succeeded) {
  if (succeeded) runtime().gpus().flush();
  if (succeeded || set.empty()) return end_polling(set.words);
  poll_failed(progress, set.words, [&] { return describe(set, 0); });
}

// Runs body(const WaitSet&, Progress&).
template <class Body>
auto watching(const char* call, const WaitArguments& watch, Body&& body) noexcept {
  return guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::wait);
    WaitSet set = watch.set;
    set.comparison = comparison_of(watch.cmp);
    set.pending_puts = runtime.pending_puts();
    if (set.count > 0) {
      check_words(runtime, watch.name, set.words, set.count, set.width);
      if (set.value_each) check_not_null("cmp_values", set.values);
    }
    const HostCopy values(runtime.gpus(), set.value_each ? set.values : nullptr,
                          set.count * set.width);
    const HostCopy excluded(runtime.gpus(), set.excluded, set.count * sizeof(int));
    if (set.value_each) set.values = values.data();
    set.excluded = static_cast<const int*>(excluded.data());
    if (HeldOperations* held = runtime.context().held()) [[unlikely]] {
      held->hurry();
    }
    return body(set, runtime.local().progress());
  });
}

}  // namespace

void check_words(Runtime& runtime, const char* name, const void* words, size_t count,
                 size_t width) {
  const size_t size = checked_size(count, width);
  std::byte* here = nullptr;
  if (!find_mapped(ContextId::standard, words, size, runtime.local().pe(), here)) {
    symmetric(runtime, name, words, size, Use::read);
  }
  check_word(runtime, name, words, width);
}

// A word need be satisfied only once, so satisfied words are not read again.
void wait_all(const char* call, const WaitArguments& watch) noexcept {
  watching(call, watch, [](const WaitSet& set, Progress& progress) {
    size_t next = 0;
    wait_on(
        set, progress, [&] { return (next = set.first_pending(next)) == set.count; }, next);
  });
}

size_t wait_any(const char* call, const WaitArguments& watch) noexcept {
  return watching(call, watch, [](const WaitSet& set, Progress& progress) {
    size_t index = SIZE_MAX;
    if (!set.empty()) wait_on(set, progress, [&] { return (index = set.find_any()) != SIZE_MAX; });
    return index;
  });
}

size_t wait_some(const char* call, const WaitArguments& watch, size_t* indices) noexcept {
  return watching(call, watch, [&](const WaitSet& set, Progress& progress) {
    size_t found = 0;
    if (set.empty()) return found;
    check_not_null("indices", indices);
    return fill_local_array(runtime().gpus(), indices, set.count, [&](size_t* room) {
      wait_on(set, progress, [&] { return (found = set.find_some(room)) > 0; });
      return found;
    });
  });
}

uint64_t wait_for_value(const char* call, const WaitArguments& watch) noexcept {
  return watching(call, watch, [](const WaitSet& set, Progress& progress) {
    std::optional<uint64_t> value;
    wait_on(set, progress, [&] { return (value = set.satisfied(0)).has_value(); });
    return value.value_or(0);
  });
}

int test_all(const char* call, const WaitArguments& watch) noexcept {
  return watching(call, watch, [](const WaitSet& set, Progress& progress) {
    const bool all = set.first_pending(0) == set.count;
    note_test(set, progress, all);
    return all ? 1 : 0;
  });
}

size_t test_any(const char* call, const WaitArguments& watch) noexcept {
  return watching(call, watch, [](const WaitSet& set, Progress& progress) {
    const size_t index = set.find_any();
    note_test(set, progress, index != SIZE_MAX);
    return index;
  });
}

size_t test_some(const char* call, const WaitArguments& watch, size_t* indices) noexcept {
  return watching(call, watch, [&](const WaitSet& set, Progress& progress) {
    if (!set.empty()) check_not_null("indices", indices);
    const size_t found = fill_local_array(runtime().gpus(), indices, set.count,
                                          [&](size_t* room) { return set.find_some(room); });
    note_test(set, progress, found != 0);
    return found;
  });
}

}  // namespace transom::api
