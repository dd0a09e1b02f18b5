// The recorders of a PE's threads, and their sum. Any thread may use it.
#pragma once

#include <functional>
#include <optional>

#include "bootstrap/host_map.h"
#include "profile/pe_profile.h"
#include "profile/recorder.h"

namespace transom {

class Recorders : Immovable {
 public:
  // The whole job's trace has at most this many events, or else 4 for each PE.
  static constexpr int64_t most_events = 250000;

  Recorders(int pes, bool traces);

  // Forgets all that was recorded. Threads keep their recorders, and none may be in a call.
  void reset(int pes, bool traces);

  // A thread keeps its recorder until it ends, and the next thread goes on with it.
  Recorder& take();
  void give_back(Recorder& recorder);

  // The time between these counts as the run's.
  void resume();
  void pause();

  // Call it while paused.
  using RouteName = std::function<std::string_view(int pe)>;
  PeProfile sum(const HostMap& host_map, const RouteName& route_to);

 private:
  int pes_ = 0;
  TraceRoom trace_room_;
  std::mutex mutex_;
  std::deque<Recorder> all_;
  std::vector<Recorder*> idle_;
  std::optional<Clock::time_point> resumed_;
  Clock::duration recorded_{};
};

}  // namespace transom
