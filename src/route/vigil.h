// Notices failures that no operation would meet. Each PE keeps a socket to the next, so some PE
// sees every death at once, at the cost of two sockets for each PE whatever the job's size.
#pragma once

#include <set>

#include "route/connector.h"

namespace transom {

class Vigil final : Watcher {
 public:
  // `condemn` gets, under the engine's lock, a peer that has missed the deadline.
  using Condemn = std::function<void(Peer&, const std::string& cause)>;

  Vigil(const Directory& directory, Engine& engine, Connector& connector, const Settings& settings,
        Condemn condemn);

  // Without the engine's lock.
  void start();

  // The rest is under it. With zero, a PE that is slow or stopped is never taken for dead.
  void set_deadline(Clock::duration deadline);

  bool found_silent(int host) const { return silent_hosts_.contains(host); }

 private:
  struct Pulse {
    uint64_t heard = 0;
    uint64_t sent = 0;
    std::optional<uint64_t> ping_end;  // of the latest ping, in the link's stream
    unsigned missed = 0;
  };

  void watch_launcher();
  void ready(bool writable) override;
  void look_for_silent_hosts();
  void feel_pulses();
  bool beats(Peer& peer, Pulse& pulse);

  const Directory& directory_;
  Engine& engine_;
  Connector& connector_;
  Clock::duration peer_timeout_;
  Condemn condemn_;

  Descriptor launcher_;
  std::optional<Watch> launcher_watch_;

  std::optional<Ticker> host_ticker_;
  std::set<int> suspects_;  // PEs
  std::set<int> silent_hosts_;

  Clock::duration deadline_{};
  std::optional<Ticker> pulse_ticker_;
  std::map<int, Pulse> pulses_;
};

}  // namespace transom
