// Prints what is to appear once for a whole job, and spreads the job's end. To print once, a PE
// asks the lowest PE that responds, which accepts the first request of each kind.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <set>

#include "control/ending.h"
#include "control/failure_detector.h"

namespace transom {

// Any thread may use it, without the engine's lock.
class Reporter : Immovable {
 public:
  Reporter(const HostMap& host_map, ProgressEngine& engine, ControlPlane& control, PeerTable& peers,
           const FailureDetector& detector, const Membership& membership, JobState& job,
           EndingHandler on_ending);

  // It may wait for other PEs.
  void log_once(Notice notice, const std::string& text);

  // Only the first few PEs that wait that long in one call print anything.
  void report_hang(Seconds waited, const Progress::Description& describe);

  // For the thread that has claimed the report. Prints `cause`, unless another PE prints its own,
  // and exits with a nonzero status.
  [[noreturn]] void abort_job(const std::string& cause) noexcept;

  // Has every other PE run its EndingHandler for that stage of shmem_global_exit, and waits a few
  // seconds at most for them. Returns whether all said yes.
  bool announce_exit(Ending stage);

  // Tells the peers why this process is about to end, which they take for its failure.
  void leave_early(const std::string& why) noexcept;

 private:
  // The hang reports of one call that this PE has been asked for lately.
  struct HangReports {
    Clock::time_point since;
    unsigned count;
  };

  bool is_first(Notice notice);
  bool may_print(Notice notice) noexcept;
  std::optional<Verdict> ask_lower_pes(ControlKind kind, uint64_t subject) noexcept;
  bool worth_asking(int pe, const std::set<int>& silent_hosts);
  Verdict ask_to_report_hang(uint64_t call);
  Verdict grant_hang_report(uint64_t call);
  bool print_cause();
  bool announce_abort(bool printed);
  void on_abort(bool printed);

  const HostMap& host_map_;
  ProgressEngine& engine_;
  ControlPlane& control_;
  PeerTable& peers_;
  const FailureDetector& detector_;
  const Membership& membership_;
  JobState& job_;
  EndingHandler on_ending_;
  // By notice: whether this PE has asked to print it, has let another, or knows that one has.
  std::array<std::atomic<bool>, static_cast<size_t>(Notice::failure) + 1> requested_{};

  // Under the engine's lock.
  std::string unprinted_cause_;  // while this PE asks for the right to print it
  std::map<uint64_t, HangReports> hang_reports_;
};

}  // namespace transom
