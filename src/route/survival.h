// Lets a PE outlive its peers. A PE that one PE takes for failed is failed for all, and for good:
// the news goes round by every socket, and the ring of the vigil closes over the gap.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/wait.h"
#include "route/directory.h"

namespace transom {

class Connector;
class Engine;
class Peer;
class Ticker;
struct Note;

// Any thread may use it, without the engine's lock unless it says otherwise.
class Survival : Immovable {
 public:
  Survival(const Directory& directory, Engine& engine, Connector& connector);
  ~Survival();

  void opt_in();
  // Acquire: pairs with opt_in(), which has made failed_.
  bool active() const { return active_.load(std::memory_order_acquire); }

  // Unless active(), a failure ends the job and these know of none. Acquire: pairs with the store
  // in bereaved(), which follows that to failed_.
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

  // Waits until a failed PE holds no key of ours. Returns whether `pe` is one.
  bool await_revocation(int pe);

  // Takes the place of the last barrier: waits until every PE that lives has come here.
  void call_roll();

  // Whether some PE knows that all have come to shmem_finalize.
  bool released() const;

  // Under the engine's lock.
  void condemn(Peer& peer, const std::string& cause);
  void bereaved(Peer& peer);
  void connected(Peer& peer);
  void take(const Note& note, const std::string& text);

 private:
  [[noreturn]] void throw_cause(int pe) const;
  void spread(int pe);
  void spread_ripe_news();
  int successor() const;
  bool pass_token();

  const Directory& directory_;
  Engine& engine_;
  Connector& connector_;

  std::atomic<bool> active_ = false;
  std::atomic<bool> any_failed_ = false;
  std::vector<std::atomic<bool>> failed_;  // by PE, once active

  // Under the engine's lock.
  std::map<int, std::optional<Clock::time_point>> news_;  // by failed PE: when to tell; or told
  std::unique_ptr<Ticker> ticker_;
  bool has_token_ = false;
  int token_passed_to_ = -1;
};

}  // namespace transom
