// Decides which thread drives the connections. A thread that waits in the library does it itself,
// which saves a hand-over. At all other times the progress thread does, and sleeps when idle.
#pragma once

#include <sched.h>

#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "progress/driver_thread.h"
#include "progress/hand_over.h"
#include "progress/poller.h"
#include "progress/task.h"
#include "progress/wait.h"

namespace transom {

class ProgressEngine final : public Progress {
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

  // A task is advanced within two ticks, even if the program makes no further call.
  static constexpr std::chrono::microseconds tick{500};

  explicit ProgressEngine(bool oversubscribed);
  ~ProgressEngine() { stop(); }

  // The progress thread runs on any of `cpus`: its PE's own core is likely to be busy.
  void start(Duties& duties, const cpu_set_t& cpus);
  void stop() noexcept;

  // The lock covers the connections that all contexts share, and the control plane.
  void lock();
  bool try_lock();
  void unlock();

  // For code that runs both with and without the lock, as a context's does.
  class Access : transom::Immovable {
   public:
    explicit Access(ProgressEngine& engine) : engine_(engine), took_(held != &engine) {
      if (took_) engine.lock();
    }
    // The data path uses this form, and tries again later if another thread has the lock.
    Access(ProgressEngine& engine, std::try_to_lock_t /*unused*/)
        : engine_(engine), took_(held != &engine && engine.try_lock()) {}
    ~Access() {
      if (took_) engine_.unlock();
    }

    explicit operator bool() const { return held == &engine_; }

   private:
    ProgressEngine& engine_;
    bool took_;
  };

  // Takes no lock. The task must not be scheduled already, and must not throw. Whichever thread
  // polls then advances it, under the lock, until it has finished.
  void schedule(Task& task);
  // Takes the lock. Afterwards the engine does not touch the task.
  void cancel(Task& task);

  // For a holder of the lock:
  Poller& poller() { return poller_; }
  using Progress::start_polling;

  // Has the progress thread poll soon, for work that no descriptor will announce.
  void request_poll();
  // The same without waiting for a tick.
  void request_poll_now();

  // Takes no lock. Has the progress thread poll after `delay`, even if it stands by for threads
  // that have been waiting. It does not wake the thread now, which could take the caller's core.
  void summon(Clock::duration delay);

  // Runs `action` on the progress thread, without the lock.
  void defer(std::function<void()> action);

  // There is nothing left to drive. The progress thread ends after what was deferred.
  void retire() {
    defer([this] { stopping_ = true; });
  }

  // These two are for a task that is being advanced.
  // Whether the thread that advances it is waiting in the library.
  bool caller_waits() const { return caller_waits_; }
  // Has it advanced again by `time`, if that is before the next tick.
  void poll_by(Clock::time_point time) { next_poll_ = std::min(next_poll_, time); }

  void announce_background(bool at_once) override;
  bool sleep(std::chrono::nanoseconds time) override;

 private:
  enum class Service : uint8_t { elsewhere, watching, watching_and_ticking };

  bool poll_connections(Poll poll) override;
  bool take_over() override { return hand_over_.take_over(); }
  void hand_back() noexcept override;
  bool poll_everything(bool thorough);
  void take_scheduled_tasks();
  bool relieved() const;
  void serve();
  bool stand_by();
  void take_summons();
  void forget_attempts();
  bool keep_pace();
  bool watch();
  void run_deferred();
  void wake();
  void interrupt_sleep();

  [[gnu::tls_model("initial-exec")]] static constinit thread_local const ProgressEngine* held;

  Poller poller_;
  Sleeper sleeper_{poller_};
  HandOver hand_over_{sleeper_, hands_over_};
  Descriptor wakeup_;
  Descriptor alarm_;
  Descriptor summons_;
  Duties* duties_ = nullptr;

  std::mutex mutex_;
  // Threads that need the lock go before those that only poll, which would starve them.
  std::atomic<unsigned> queued_ = 0;

  Service service_ = Service::elsewhere;
  bool poll_requested_ = false;
  bool caller_waits_ = false;
  uint64_t polls_ = 0;
  Clock::time_point next_poll_;
  std::chrono::nanoseconds look_after_ = tick;  // while the progress thread stands by
  Clock::time_point paced_;
  Clock::time_point postponed_;
  std::vector<Task*> tasks_;
  std::vector<std::function<void()>> deferred_;
  std::atomic<bool> has_deferred_ = false;
  // Sequentially consistent: either schedule() sees that the thread sleeps, or it sees the task.
  std::atomic<Task*> scheduled_ = nullptr;
  std::atomic<bool> sleeps_without_tick_ = false;
  // These four only choose who drives, so they are relaxed, and a lost count does no harm.
  std::atomic<uint64_t> attempts_ = 0;       // polls, and tries that found the lock taken
  std::atomic<uint64_t> attempts_seen_ = 0;  // when the progress thread last stood by
  std::atomic<bool> polling_ = false;
  std::atomic<bool> standing_by_ = false;
  std::atomic<uint64_t> served_ = 0;
  std::atomic<bool> summoned_ = false;  // summons_ is set
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace transom
