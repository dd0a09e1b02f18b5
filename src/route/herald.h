// What is said once for a whole job: notices, the cause of its failure, and shmem_global_exit.
// The first PE that answers grants the word on each matter to the first PE that asks.
#pragma once

#include <array>

#include "route/node.h"
#include "route/vigil.h"

namespace transom {

// Any thread may use it.
class Herald : Immovable {
 public:
  Herald(const Directory& directory, Engine& engine, Connector& connector, const Vigil& vigil,
         const Survival& survival, Node::ExitHandler on_exit);

  void notify(Purpose matter, const std::string& text);
  [[noreturn]] void end_job(const std::string& cause) noexcept;
  // Returns whether every other PE said yes.
  bool announce_exit(Purpose stage);
  // Only the first few PEs that wait that long in one call print anything.
  void report_hang(Seconds waited, const Progress::Description& describe);
  void say_farewell(const std::string& why) noexcept;

  // Under the engine's lock.
  void receive(Visitor visitor);
  void hear_of_ending(bool reported);

 private:
  // The hang reports of one call that this PE has been asked for lately.
  struct HangReports {
    Clock::time_point since;
    unsigned count;
  };

  bool has_word(Purpose matter) noexcept;
  std::optional<Verdict> ask_lower_pes(Purpose matter, uint64_t subject) noexcept;
  Verdict ask_to_report_hang(uint64_t call);
  Verdict grant_hang_report(uint64_t call);
  bool worth_asking(int pe, const std::set<int>& silent_hosts);
  void await_report(Clock::time_point due);
  bool say_cause();
  bool spread_ending(bool reported);
  bool first_on(Purpose matter);

  const Directory& directory_;
  Engine& engine_;
  Connector& connector_;
  const Vigil& vigil_;
  const Survival& survival_;
  Node::ExitHandler on_exit_;
  // Whether this PE has asked for the word, granted it, or heard that another had it.
  std::array<std::atomic<bool>, purpose_count> raised_{};
  std::string unsaid_;  // the cause, while this PE asks for the word; under the engine's lock
  std::map<uint64_t, HangReports> hang_reports_;  // under the engine's lock too
  std::atomic<bool> ending_ = false;
  std::atomic<bool> spread_ = false;
};

}  // namespace transom
