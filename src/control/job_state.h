// Where a PE stands in the life of its job. Any thread may use it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace transom {

enum class JobPhase : uint8_t {
  finalized,   // or not started yet
  running,     //
  finalizing,  // this PE has said goodbye, and serves its peers until they have too
  failing,     // a failure has been found, and no thread has taken on its report
  reporting,   // one thread is printing the cause, or leaving that to another PE
  aborted,     // the peers have been told that the job has failed, or have told this PE
  exiting,     // the job, or this process, ends by the program's wish
};

enum class JobEvent : uint8_t {
  start,
  say_goodbye,
  finish,
  detect_failure,
  claim_report,
  announce_abort,
  exit,
};

// Nothing if the event changes nothing in that phase.
constexpr std::optional<JobPhase> next_phase(JobPhase phase, JobEvent event) {
  using enum JobPhase;
  const bool live = phase == running || phase == finalizing;
  const auto when = [](bool allowed, JobPhase next) {
    return allowed ? std::optional(next) : std::nullopt;
  };
  switch (event) {
    case JobEvent::start: return when(phase == finalized, running);
    case JobEvent::say_goodbye: return when(phase == running, finalizing);
    case JobEvent::finish: return when(live, finalized);
    case JobEvent::detect_failure: return when(live, failing);
    case JobEvent::claim_report: return when(phase < reporting, reporting);
    case JobEvent::announce_abort: return when(phase != aborted, aborted);
    case JobEvent::exit: break;
  }
  return when(phase < reporting, exiting);
}

class JobState {
 public:
  JobPhase phase() const { return phase_; }

  // Whether the process is on its way out. Closed connections are then no errors.
  bool is_ending() const { return phase() >= JobPhase::reporting; }
  bool has_said_goodbye() const {
    const JobPhase now = phase();
    return now == JobPhase::finalizing || now == JobPhase::finalized;
  }

  // Returns whether this call has changed the phase, so that of several threads only one acts.
  bool apply(JobEvent event) {
    for (JobPhase now = phase_; const std::optional<JobPhase> next = next_phase(now, event);) {
      if (phase_.compare_exchange_weak(now, *next)) return true;
    }
    return false;
  }

 private:
  std::atomic<JobPhase> phase_ = JobPhase::finalized;
};

}  // namespace transom
