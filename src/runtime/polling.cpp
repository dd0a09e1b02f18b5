#include "runtime/polling.h"

#include <sched.h>

#include <algorithm>
#include <ctime>

namespace transom {
namespace {

using namespace std::chrono_literals;

struct Poll {
  const void* word = nullptr;
  int pe = 0;
  uint64_t value = 0;
  Clock::duration first{};  // when the word was first and last polled
  Clock::duration last{};
  bool reported = false;

  Clock::duration any_look{};
  unsigned fetches_per_look = 1;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Poll followed;

// Accurate to a few milliseconds, and several times as fast as the precise clock.
Clock::duration coarse_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

constinit thread_local unsigned fetches_until_look = 1;

void let_others_work(Progress& progress) {
  // A program may poll only once between long computations, so yield the core only rarely.
  constexpr unsigned looks_per_yield = 256;
  if (progress.poll()) return;
  thread_local unsigned looks = 0;
  if (progress.oversubscribed() || ++looks % looks_per_yield == 0) sched_yield();
}

bool poll_is_overdue(const Progress& progress, const void* word, int pe, uint64_t value) {
  const Clock::duration now = coarse_time();
  // A prime, so that a loop over several words has each of them sampled in turn.
  constexpr unsigned most_fetches = 251;
  const bool frequent = now - std::exchange(followed.any_look, now) < 20ms;
  followed.fetches_per_look = frequent ? std::min(2 * followed.fetches_per_look, most_fetches) : 1;
  fetches_until_look = followed.fetches_per_look;

  // A long gap between polls means that the program has left its loop.
  const bool abandoned =
      followed.word == nullptr ||
      now - followed.last > std::max<Clock::duration>(progress.report_time() / 10, 1500ms);
  const bool same_word = word == followed.word && pe == followed.pe;
  if (!same_word && !abandoned) return false;
  followed.last = now;
  // Printing a report may itself cause a long gap, which must not lead to a second report.
  if (!same_word || value != followed.value || (abandoned && !followed.reported)) {
    followed.word = word;
    followed.pe = pe;
    followed.value = value;
    followed.first = now;
    followed.reported = false;
  }
  return now - followed.first >= progress.report_time() && !std::exchange(followed.reported, true);
}

void end_polling(const void* words) {
  if (words == followed.word) followed.word = nullptr;
}

}  // namespace transom
