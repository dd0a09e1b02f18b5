// Lets a PE outlive its peers. A PE that one PE takes for failed is failed for all, and for good.
// Each PE forwards the failure on all its sockets, and the PE that monitored the failed one then
// monitors the next living PE.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/owned.h"
#include "bootstrap/host_map.h"

namespace transom {

class ConnectionManager;
class ControlPlane;
class JobState;
class LinkTrial;
class Peer;
class PeerTable;
class ProgressEngine;
class Routes;
class Timer;

// Any thread may use it, without the engine's lock unless it says otherwise.
class Membership : Immovable {
 public:
  Membership(const HostMap& host_map, Routes& routes, ProgressEngine& engine, ControlPlane& control,
             PeerTable& peers, ConnectionManager& connections, LinkTrial& trial,
             const JobState& job);
  ~Membership();

  void opt_in();
  // Acquire: pairs with opt_in(), which has made failed_.
  bool active() const { return active_.load(std::memory_order_acquire); }

  // Unless active(), a failure ends the job and these know of none. Acquire: pairs with the store
  // in mark_failed(), which follows that to failed_.
  bool any_failed() const { return any_failed_.load(std::memory_order_acquire); }
  bool has_failed(int pe) const { return any_failed() && failed_[pe]; }
  std::vector<int> failed_pes() const;

  // Throws why `pe` has failed, if it has.
  void check(int pe) const {
    if (has_failed(pe)) [[unlikely]] {
      throw_cause(pe);
    }
  }

  void cut_off(int pe);

  // Waits until a failed PE holds no key of ours, and is known to be the one at fault. Returns
  // whether `pe` is one.
  bool await_revocation(int pe);

  // Takes the place of the last barrier: waits until every PE that lives has come here.
  void finalize_among_survivors();
  // Whether some PE knows that all have come to shmem_finalize.
  bool released() const;

  // Under the engine's lock. The first fails a peer, and tells the other PEs at once.
  void evict(Peer& peer, const std::string& cause);
  // For this PE alone.
  void mark_failed(const Peer& peer);
  void on_peer_failed(Peer& peer);
  void on_connected(Peer& peer);

 private:
  Peer& peer(int pe) const;
  [[noreturn]] void throw_cause(int pe) const;
  void tell(Peer& peer, int failed_pe);
  void announce(int pe);
  void announce_due();
  int successor() const;
  bool pass_token();

  const HostMap& host_map_;
  Routes& routes_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  ConnectionManager& connections_;
  LinkTrial& trial_;
  const JobState& job_;
  std::atomic<bool> active_ = false;
  std::atomic<bool> any_failed_ = false;
  std::vector<std::atomic<bool>> failed_;  // by PE, once active

  // Under the engine's lock.
  std::map<int, std::optional<Clock::time_point>> announcements_;  // by failed PE: when; or done
  std::unique_ptr<Timer> timer_;
  bool has_token_ = false;
  int token_passed_to_ = -1;
};

}  // namespace transom
