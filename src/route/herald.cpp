#include "route/herald.h"

#include <cstdio>

#include "base/log.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

constexpr auto answer_time = 1500ms;
// The first PE to exit has the launcher kill the others, so the one that reports goes first. It
// stays just long enough for them to hear of the end, and save their output.
constexpr auto reporter_stays = 20ms;
constexpr auto others_stay = 1s;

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

// exit() may come from a signal handler, on a thread that holds the lock.
std::unique_lock<Engine> lock_within(Engine& engine, Clock::duration time) {
  std::unique_lock lock(engine, std::defer_lock);
  for (const auto end = Clock::now() + time; !lock.try_lock() && Clock::now() < end;) {
    std::this_thread::sleep_for(100us);
  }
  return lock;
}

}  // namespace

Herald::Herald(const Directory& directory, Engine& engine, Connector& connector, const Vigil& vigil,
               const Survival& survival, Node::ExitHandler on_exit)
    : directory_(directory),
      engine_(engine),
      connector_(connector),
      vigil_(vigil),
      survival_(survival),
      on_exit_(std::move(on_exit)) {}

bool Herald::first_on(Purpose matter) {
  return !raised_[static_cast<size_t>(matter)].exchange(true);
}

bool Herald::has_word(Purpose matter) noexcept {
  return first_on(matter) && ask_lower_pes(matter, 0).value_or(Verdict::yes) == Verdict::yes;
}

// The verdict of the first that answers, if any does.
std::optional<Verdict> Herald::ask_lower_pes(Purpose matter, uint64_t subject) noexcept {
  std::set<int> silent_hosts;
  for (int pe = 0; pe < directory_.pes(); ++pe) {
    // A PE that has broken down takes no calls, so the others have turned to one after it.
    if (pe == directory_.pe() && !connector_.messenger().broken()) break;
    const auto start = Clock::now();
    try {
      if (!worth_asking(pe, silent_hosts)) continue;
      return connector_.dial(pe, matter, answer_time, subject).wait().verdict;
    } catch (const std::exception&) {
      if (Clock::now() - start >= answer_time) silent_hosts.insert(directory_.host_of(pe));
    }
  }
  return std::nullopt;
}

// After two silent hosts it is most likely this one that is cut off.
bool Herald::worth_asking(int pe, const std::set<int>& silent_hosts) {
  if (pe == directory_.pe() || survival_.has_failed(pe)) return false;
  const int host = directory_.host_of(pe);
  const std::lock_guard lock(engine_);
  return directory_.on_this_host(pe) ||
         (silent_hosts.size() < 2 && !silent_hosts.contains(host) && !vigil_.found_silent(host));
}

void Herald::notify(Purpose matter, const std::string& text) {
  if (has_word(matter)) log_line(directory_.pe(), text);
}

void Herald::report_hang(Seconds waited, const Progress::Description& describe) {
  const Verdict verdict = ask_to_report_hang(std::hash<std::string_view>{}(current_call));
  if (verdict == Verdict::never) return;
  log_line(directory_.pe(), concat(current_call, " has waited ", waited,
                                   verdict == Verdict::yes
                                       ? " for " + describe()
                                       : " here too; further PEs that wait in it do not report"));
}

// The host's first PE turns most requests away, so that the job's first is not flooded.
Verdict Herald::ask_to_report_hang(uint64_t call) {
  int first = 0;
  while (!directory_.on_this_host(first)) ++first;
  const auto own_verdict = [&] {
    const std::lock_guard lock(engine_);
    return grant_hang_report(call);
  };
  try {
    if (first != 0 && first != directory_.pe() &&
        connector_.dial(first, Purpose::hang_report, answer_time, call).wait().verdict ==
            Verdict::never) {
      return Verdict::never;
    }
  } catch (const Error&) {
    // It may be the PE that is stopped.
  }
  const std::optional<Verdict> verdict = ask_lower_pes(Purpose::hang_report, call);
  return verdict ? *verdict : own_verdict();
}

// After a few, one PE gets `no` and says that the rest are left out.
Verdict Herald::grant_hang_report(uint64_t call) {
  constexpr unsigned most = 4;
  HangReports& reports = hang_reports_[call];
  if (reports.count == 0 || Clock::now() - reports.since > 1min) reports = {Clock::now(), 0};
  if (++reports.count <= most) return Verdict::yes;
  return reports.count == most + 1 ? Verdict::no : Verdict::never;
}

void Herald::end_job(const std::string& cause) noexcept {
  try_to_flush(stdout);
  // The job is ending by another thread's word or another PE's, and this is only a consequence.
  if (ending_.exchange(true)) exit_after(10 * others_stay);
  if (const auto lock = lock_within(engine_, 3s)) {
    unsaid_ = cause;
  } else {
    log_line(directory_.pe(), cause);
    exit_after({});
  }
  const auto report_due = Clock::now() + answer_time + 1s;
  const bool alone = survival_.active() && connector_.messenger().broken();
  const bool reports = alone || has_word(Purpose::report);
  {
    const std::lock_guard lock(engine_);
    // The PE that did not answer may have reported and gone, with its news still in a socket.
    if (reports && !alone) connector_.messenger().poll(true);
    if (reports) say_cause();
    unsaid_.clear();
  }
  if (!reports) await_report(report_due);
  {
    const std::lock_guard lock(engine_);
    spread_ending(reports);
  }
  exit_after(reports ? Clock::duration(reporter_stays) : others_stay);
}

bool Herald::say_cause() {
  if (unsaid_.empty()) return false;
  log_line(directory_.pe(), std::exchange(unsaid_, {}));
  return true;
}

// Whoever has the word may still be calling PEs that do not answer, and an ending would kill it.
void Herald::await_report(Clock::time_point due) {
  while (!spread_ && Clock::now() < due) std::this_thread::sleep_for(10ms);
}

// Not every launcher ends a job when one process fails. Returns false if it had been done.
bool Herald::spread_ending(bool reported) {
  if (spread_.exchange(true)) return false;
  connector_.messenger().expect_departures();
  for (auto& [pe, peer] : connector_.messenger().peers()) {
    send_note(peer, {.topic = Note::Topic::ending, .subject = reported ? 1U : 0U});
  }
  return true;
}

void Herald::hear_of_ending(bool reported) {
  first_on(Purpose::report);
  ending_ = true;
  // Others have tired of waiting, and this PE would not live to finish asking for the word.
  if (!reported) reported = say_cause();
  unsaid_.clear();
  if (spread_ending(reported)) engine_.defer([this] { on_exit_(Ending::failure); });
}

void Herald::say_farewell(const std::string& why) noexcept {
  const auto lock = lock_within(engine_, 100ms);
  if (!lock) return;
  connector_.messenger().expect_departures();
  for (auto& [pe, peer] : connector_.messenger().peers()) peer.tell(Kind::farewell, why);
}

bool Herald::announce_exit(Purpose stage) {
  ending_ = true;
  {
    const std::lock_guard lock(engine_);
    connector_.messenger().expect_departures();
  }
  constexpr size_t most_at_once = 128;
  const auto deadline = Clock::now() + 2 * answer_time;
  std::list<Dialer> calls;
  int next = 0;
  int agreeing = 1;
  wait_until(
      engine_,
      [&] {
        for (; next < directory_.pes() && calls.size() < most_at_once; ++next) {
          if (next != directory_.pe()) calls.push_back(connector_.dial(next, stage, answer_time));
        }
        calls.remove_if([&](Dialer& call) {
          try {
            const std::optional<Answer> answer = call.step();
            if (answer && answer->verdict == Verdict::yes) ++agreeing;
            return answer.has_value();
          } catch (const Error&) {
            return true;  // the launcher will end it
          }
        });
        return (calls.empty() && next == directory_.pes()) || Clock::now() > deadline;
      },
      [] { return std::string("the other PEs to save their output"); });
  return agreeing == directory_.pes();
}

void Herald::receive(Visitor visitor) {
  if (visitor.purpose() == Purpose::hang_report) {
    visitor.answer(grant_hang_report(visitor.subject()));
    return;
  }
  if (visitor.purpose() == Purpose::confirm_exit) {
    visitor.answer(Verdict::yes);
    return engine_.defer([this] { on_exit_(Ending::exit_confirmed); });
  }
  if (visitor.purpose() != Purpose::exit) {
    // A PE that was cut off speaks only for itself, and must not use up the job's word.
    const bool granted = survival_.has_failed(visitor.pe()) || first_on(visitor.purpose());
    visitor.answer(granted ? Verdict::yes : Verdict::no);
    return;
  }
  ending_ = true;
  connector_.messenger().expect_departures();
  engine_.defer([this, caller = std::make_shared<Visitor>(std::move(visitor))] {
    caller->answer(on_exit_(Ending::exit) ? Verdict::yes : Verdict::no);
  });
}

}  // namespace transom
