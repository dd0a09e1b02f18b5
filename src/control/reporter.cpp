#include "control/reporter.h"

#include <cstdio>

#include "base/log.h"
#include "debug/call_stack.h"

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
std::unique_lock<ProgressEngine> lock_within(ProgressEngine& engine, Clock::duration time) {
  std::unique_lock lock(engine, std::defer_lock);
  for (const auto end = Clock::now() + time; !lock.try_lock() && Clock::now() < end;) {
    std::this_thread::sleep_for(100us);
  }
  return lock;
}

Verdict verdict_of(bool yes) { return yes ? Verdict::yes : Verdict::no; }

}  // namespace

Reporter::Reporter(const HostMap& host_map, ProgressEngine& engine, ControlPlane& control,
                   PeerTable& peers, const FailureDetector& detector, const Membership& membership,
                   JobState& job, EndingHandler on_ending)
    : host_map_(host_map),
      engine_(engine),
      control_(control),
      peers_(peers),
      detector_(detector),
      membership_(membership),
      job_(job),
      on_ending_(std::move(on_ending)) {
  control.handle(ControlKind::log_once, [this](ControlRequest& request) {
    if (request.subject() >= requested_.size()) return;
    // An evicted PE reports only its own end, which must not keep the job from reporting later.
    request.reply(verdict_of(membership_.has_failed(request.pe()) ||
                             is_first(static_cast<Notice>(request.subject()))));
  });
  control.handle(ControlKind::hang_report, [this](ControlRequest& request) {
    request.reply(grant_hang_report(request.subject()));
  });
  control.handle(ControlKind::abort,
                 [this](ControlRequest& request) { on_abort(request.subject() != 0); });
  control.handle(ControlKind::exit, [this](ControlRequest& request) {
    job_.apply(JobEvent::exit);
    engine_.defer([this, later = std::make_shared<ControlRequest>(std::move(request))] {
      later->reply(verdict_of(on_ending_(Ending::exit)));
    });
  });
  control.handle(ControlKind::confirm_exit, [this](ControlRequest& request) {
    request.reply(Verdict::yes);
    engine_.defer([this] { on_ending_(Ending::exit_confirmed); });
  });
}

bool Reporter::is_first(Notice notice) {
  return !requested_[static_cast<size_t>(notice)].exchange(true);
}

bool Reporter::may_print(Notice notice) noexcept {
  return is_first(notice) && ask_lower_pes(ControlKind::log_once, static_cast<uint64_t>(notice))
                                     .value_or(Verdict::yes) == Verdict::yes;
}

// The verdict of the first that answers, if any does.
std::optional<Verdict> Reporter::ask_lower_pes(ControlKind kind, uint64_t subject) noexcept {
  std::set<int> silent_hosts;
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    // A PE that has broken down takes no calls, so the others have turned to one after it.
    if (pe == host_map_.pe() && !peers_.broken()) break;
    const auto start = Clock::now();
    try {
      if (!worth_asking(pe, silent_hosts)) continue;
      return control_.dial(pe, kind, answer_time, subject).wait().verdict;
    } catch (const std::exception&) {
      if (Clock::now() - start >= answer_time) silent_hosts.insert(host_map_.host_of(pe));
    }
  }
  return std::nullopt;
}

// After two silent hosts it is most likely this one that is cut off.
bool Reporter::worth_asking(int pe, const std::set<int>& silent_hosts) {
  if (pe == host_map_.pe() || membership_.has_failed(pe)) return false;
  const int host = host_map_.host_of(pe);
  const std::lock_guard lock(engine_);
  return host_map_.on_this_host(pe) ||
         (silent_hosts.size() < 2 && !silent_hosts.contains(host) && !detector_.found_silent(host));
}

void Reporter::log_once(Notice notice, const std::string& text) {
  if (may_print(notice)) log_line(host_map_.pe(), text);
}

void Reporter::report_hang(Seconds waited, const Progress::Description& describe) {
  const Verdict verdict = ask_to_report_hang(std::hash<std::string_view>{}(current_call));
  if (verdict == Verdict::never) return;
  log_line(host_map_.pe(),
           concat(current_call, " has waited ", waited,
                  verdict == Verdict::yes ? " for " + describe()
                                          : " here too; further PEs that wait in it do not report",
                  CallStack().called_at()));
}

// The host's first PE turns most requests away, so that the job's first is not flooded.
Verdict Reporter::ask_to_report_hang(uint64_t call) {
  const int first = host_map_.first_pe_on_this_host();
  const auto own_verdict = [&] {
    const std::lock_guard lock(engine_);
    return grant_hang_report(call);
  };
  try {
    if (first != 0 && first != host_map_.pe() &&
        control_.dial(first, ControlKind::hang_report, answer_time, call).wait().verdict ==
            Verdict::never) {
      return Verdict::never;
    }
  } catch (const Error&) {
    // It may be the PE that is stopped.
  }
  const std::optional<Verdict> verdict = ask_lower_pes(ControlKind::hang_report, call);
  return verdict ? *verdict : own_verdict();
}

// After a few, one PE gets `no` and says that the rest are left out.
Verdict Reporter::grant_hang_report(uint64_t call) {
  constexpr unsigned most = 4;
  HangReports& reports = hang_reports_[call];
  if (reports.count == 0 || Clock::now() - reports.since > 1min) reports = {Clock::now(), 0};
  if (++reports.count <= most) return Verdict::yes;
  return reports.count == most + 1 ? Verdict::no : Verdict::never;
}

void Reporter::abort_job(const std::string& cause) noexcept {
  try_to_flush(stdout);
  if (const auto lock = lock_within(engine_, 3s)) {
    // Another PE's abort has come meanwhile, and this failure is only a consequence.
    if (job_.phase() != JobPhase::aborted) unprinted_cause_ = cause;
  } else {
    log_line(host_map_.pe(), cause);
    exit_after({});
  }
  const auto report_due = Clock::now() + answer_time + 1s;
  // The job goes on without this PE.
  const bool alone = membership_.active() && peers_.broken();
  const bool prints = alone || may_print(Notice::failure);
  // Only now, since it reads files: the first PE to fail must be the first to ask.
  const std::string called_at = prints ? CallStack().called_at() : "";
  {
    const std::lock_guard lock(engine_);
    if (!unprinted_cause_.empty()) unprinted_cause_ += called_at;
    // The PE that did not answer may have printed and gone, with its abort still in a socket.
    if (prints && !alone) peers_.poll(true);
    if (prints) print_cause();
    unprinted_cause_.clear();
  }
  // Delay the abort: the PE that is to print may still be connecting, and would be killed first.
  while (!prints && job_.phase() != JobPhase::aborted && Clock::now() < report_due) {
    std::this_thread::sleep_for(10ms);
  }
  bool leaves_a_host = false;
  {
    const std::lock_guard lock(engine_);
    announce_abort(prints);
    leaves_a_host = prints && !membership_.active() && detector_.found_any_silent();
  }
  if (leaves_a_host) on_ending_(Ending::silent_host);
  if (prints && !membership_.active()) on_ending_(Ending::reported);
  exit_after(prints ? Clock::duration(reporter_stays) : others_stay);
}

bool Reporter::print_cause() {
  if (unprinted_cause_.empty()) return false;
  log_line(host_map_.pe(), std::exchange(unprinted_cause_, {}));
  return true;
}

// Not every launcher ends a job when one process fails. Returns false if it had been done.
bool Reporter::announce_abort(bool printed) {
  if (!job_.apply(JobEvent::announce_abort)) return false;
  for (auto& [pe, peer] : peers_.used())
    ControlPlane::tell(peer, ControlKind::abort, printed ? 1 : 0);
  return true;
}

void Reporter::on_abort(bool printed) {
  is_first(Notice::failure);
  // The others have stopped waiting for a report, and this PE would not live to finish asking.
  if (!printed) printed = print_cause();
  unprinted_cause_.clear();
  if (announce_abort(printed)) engine_.defer([this] { on_ending_(Ending::failure); });
}

void Reporter::leave_early(const std::string& why) noexcept {
  const auto lock = lock_within(engine_, 100ms);
  if (!lock) return;
  job_.apply(JobEvent::exit);
  for (auto& [pe, peer] : peers_.used()) {
    ControlPlane::tell(peer, ControlKind::leaving_early, 0, why);
  }
}

bool Reporter::announce_exit(Ending stage) {
  job_.apply(JobEvent::exit);
  const ControlKind kind = stage == Ending::exit ? ControlKind::exit : ControlKind::confirm_exit;
  constexpr size_t most_at_once = 128;
  const auto deadline = Clock::now() + 2 * answer_time;
  std::list<Dialer> calls;
  int next = 0;
  int agreeing = 1;
  wait_until(
      engine_,
      [&] {
        for (; next < host_map_.pes() && calls.size() < most_at_once; ++next) {
          if (next != host_map_.pe()) calls.push_back(control_.dial(next, kind, answer_time));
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
        return (calls.empty() && next == host_map_.pes()) || Clock::now() > deadline;
      },
      [] { return std::string("the other PEs to save their output"); });
  return agreeing == host_map_.pes();
}

}  // namespace transom
