// A thread for the calls to a driver that may block: making a queue pair, pinning memory, copying
// GPU memory. The holder of a lock leaves them to it, so that they delay only what needs them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "base/owned.h"

namespace transom {

// How many locks of the engine and of contexts this thread has.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local unsigned locks_held;

// Starts one of the runtime's own threads, which takes none of the program's signals.
std::thread start_service_thread(const char* name, std::function<void()> body);

class DriverThread;

// One call after another, whose owner polls for the end of each. It waits for that when it ends.
class DriverCall : Immovable {
 public:
  explicit DriverCall(DriverThread& thread) : thread_(thread) {}
  ~DriverCall() { wait(); }

  // A caller that holds no lock makes the call itself. A `work` that captures no more than two
  // pointers allocates nothing.
  void start(std::function<void()> work);

  // Acquire: pairs with run().
  bool is_running() const { return is_running_.load(std::memory_order_acquire); }

  // Throws what the work has thrown, once.
  bool has_ended();

  // For an owner that is about to end.
  void wait() const;

 private:
  friend class DriverThread;

  void run() noexcept;

  DriverThread& thread_;
  std::function<void()> work_;
  std::exception_ptr error_;
  std::atomic<bool> is_running_ = false;
  bool is_detached_ = false;  // the thread deletes it
  DriverCall* next_ = nullptr;
};

// Any thread may use it. It makes the calls in order, and all of them before it ends.
class DriverThread : Immovable {
 public:
  explicit DriverThread(const char* name);
  ~DriverThread();

  // `work` may take the engine's lock, and must not throw.
  void post(std::function<void()> work);

  // Waits until it has nothing to do. The caller holds no lock.
  void drain();

  // An eventfd that counts the ends of DriverCalls, to wake a thread that would poll for them.
  int ends() const { return ends_.get(); }

 private:
  friend class DriverCall;

  void enqueue(DriverCall& call);
  void serve();

  Descriptor ends_;
  std::mutex mutex_;
  std::condition_variable changed_;
  DriverCall* first_ = nullptr;  // it stays in the queue while it runs
  DriverCall* last_ = nullptr;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace transom
