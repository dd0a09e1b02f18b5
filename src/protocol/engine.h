// Decides which thread drives the connections. A thread that waits in the library does it itself,
// which saves a hand-over. At all other times the service thread does, and sleeps when idle.
#pragma once

#include <sched.h>

#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/wait.h"
#include "protocol/chore.h"
#include "transport/poller.h"

namespace transom {

class Engine final : public Progress {
 public:
  // What there is to drive. It is called under the lock.
  class Duties {
   public:
    // Returns whether anything moved. A `thorough` poll leaves no descriptor for next time.
    virtual bool poll(bool thorough) noexcept = 0;

    // Makes sure that news will wake the poller. Returns when to poll again even without any.
    virtual std::optional<Clock::duration> prepare_to_sleep() noexcept = 0;

   protected:
    ~Duties() = default;
  };

  // Whatever is held back for company leaves within two ticks.
  static constexpr std::chrono::microseconds tick{500};

  explicit Engine(bool crowded);
  ~Engine() { stop(); }

  // The service thread runs on any of `cpus`: its PE's own core is likely to be busy.
  void start(Duties& duties, const cpu_set_t& cpus);
  void stop() noexcept;

  // It is a lock, over everything that the duties touch.
  void lock();
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  // For a holder of the lock:
  Poller& poller() { return poller_; }
  using Progress::start_polling;

  // Work was left that no descriptor will announce.
  void remind();

  // Runs `action` on the service thread, without the lock.
  void defer(std::function<void()> action);

  // There is nothing left to drive. The service thread ends after what was deferred.
  void retire() {
    defer([this] { stopping_ = true; });
  }

  void add_chore(Chore& chore);
  void remove_chore(Chore& chore);

  // How often threads that wait have polled.
  uint64_t polls() const { return polls_.load(std::memory_order_relaxed); }

  bool sleep(std::chrono::nanoseconds time) override;

 private:
  enum class Service : uint8_t { elsewhere, watching, watching_and_ticking };

  bool poll_connections() override;
  bool relieved() const;
  void serve();
  void stand_by();
  void set_alarm();
  void forget_offers();
  bool keep_pace();
  void watch();
  void run_errands();
  void wake();

  Poller poller_;
  Descriptor wakeup_;
  Descriptor alarm_;
  Duties* duties_ = nullptr;

  std::mutex mutex_;
  // Threads that need the lock go before those that only poll, which would starve them.
  std::atomic<unsigned> queued_ = 0;

  Service service_ = Service::elsewhere;
  bool reminded_ = false;
  Clock::time_point paced_;
  Clock::time_point postponed_;
  std::vector<Chore*> chores_;
  std::vector<std::function<void()>> deferred_;
  std::atomic<bool> has_errands_ = false;
  std::atomic<uint64_t> polls_ = 0;
  // These four only choose who drives, so they are relaxed, and a lost count does no harm.
  std::atomic<uint64_t> offers_ = 0;       // polls, and tries that found the lock taken
  std::atomic<uint64_t> offers_seen_ = 0;  // when the service thread last stood by
  std::atomic<bool> polling_ = false;
  std::atomic<bool> standing_by_ = false;
  std::atomic<uint64_t> served_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace transom
