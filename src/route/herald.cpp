#include "route/herald.h"

#include <cstdio>

#include "base/log.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

constexpr auto answer_time = 2s;
// Long enough for the launcher to end us first, if another PE has already said why and exited.
constexpr auto grace = 2500ms;

[[noreturn]] void exit_after(Clock::duration delay) {
  std::this_thread::sleep_for(delay);
  _exit(EXIT_FAILURE);
}

// Another thread may hold the stream for good.
void try_to_flush(FILE* stream) {
  if (ftrylockfile(stream) != 0) return;
  std::fflush(stream);
  funlockfile(stream);
}

}  // namespace

Herald::Herald(const Directory& directory, Engine& engine, Connector& connector,
               std::function<void()> on_exit)
    : directory_(directory), engine_(engine), connector_(connector), on_exit_(std::move(on_exit)) {}

bool Herald::first_on(Purpose matter) {
  return !raised_[static_cast<size_t>(matter)].exchange(true);
}

std::optional<Verdict> Herald::ask_for_word(Purpose matter) noexcept {
  if (!first_on(matter)) return Verdict::no;
  if (directory_.pe() == 0) return Verdict::yes;
  try {
    return connector_.dial(0, matter, answer_time).wait().verdict;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Herald::notify(Purpose matter, const std::string& text) {
  if (ask_for_word(matter) != Verdict::no) log_line(directory_.pe(), text);
}

void Herald::end_job(const std::string& cause) noexcept {
  try_to_flush(stdout);
  // The job is ending by another thread's word or another PE's, and this is only a consequence.
  if (ending_.exchange(true)) exit_after(4 * grace);
  const auto start = Clock::now();
  const std::optional<Verdict> verdict = ask_for_word(Purpose::report);
  if (verdict == Verdict::no) exit_after(2 * grace);
  if (!verdict) std::this_thread::sleep_until(start + grace);
  log_line(directory_.pe(), cause);
  _exit(EXIT_FAILURE);
}

void Herald::announce_exit() {
  ending_ = true;
  {
    const std::lock_guard lock(engine_);
    connector_.messenger().expect_departures();
  }
  constexpr size_t most_at_once = 128;
  const auto deadline = Clock::now() + 2 * answer_time;
  std::list<Dialer> calls;
  int next = 0;
  wait_until(engine_, [&] {
    for (; next < directory_.pes() && calls.size() < most_at_once; ++next) {
      if (next != directory_.pe())
        calls.push_back(connector_.dial(next, Purpose::exit, answer_time));
    }
    calls.remove_if([](Dialer& call) {
      try {
        return call.step().has_value();
      } catch (const Error&) {
        return true;  // the launcher will end it
      }
    });
    return (calls.empty() && next == directory_.pes()) || Clock::now() > deadline;
  });
}

void Herald::receive(Visitor visitor) {
  if (visitor.purpose() != Purpose::exit) {
    visitor.answer(first_on(visitor.purpose()) ? Verdict::yes : Verdict::no);
    return;
  }
  ending_ = true;
  connector_.messenger().expect_departures();
  engine_.defer([this, caller = std::make_shared<Visitor>(std::move(visitor))] {
    on_exit_();
    caller->answer(Verdict::yes);
  });
}

}  // namespace transom
