// Work that goes on while the program does something else, and that computes or takes locks of its
// own: the nonblocking collectives. One thread at a time advances it, without the engine's lock.
#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "base/owned.h"

namespace transom {

class Background : Immovable {
 public:
  class Work {
   public:
    // Does a bounded part of what can be done now. Returns whether that was anything.
    virtual bool advance() noexcept = 0;

   protected:
    ~Work() = default;
  };

  // With null, it returns once no thread advances the earlier work.
  void set_work(Work* work);

  // These count the work's unfinished pieces. Sequentially consistent: either the thread that adds
  // one sees that the progress thread sleeps, or that thread sees the piece.
  void add();
  void remove() { --unfinished_; }
  bool is_active() const { return unfinished_ != 0; }

  // For a thread of the program. Returns whether anything moved.
  bool advance() {
    if (!is_active()) [[likely]] {
      return false;
    }
    has_waiter_.store(true, std::memory_order_relaxed);
    return try_to_advance();
  }

  // For the progress thread. Returns when to call it again, at the latest after `longest`.
  std::optional<Clock::duration> serve(Clock::duration longest);

 private:
  bool try_to_advance();

  std::atomic<unsigned> unfinished_ = 0;
  std::atomic<bool> is_taken_ = false;  // a lock that its own holder may try again
  Work* work_ = nullptr;

  // Since the last serve(). They only set its pace, so they are relaxed.
  std::atomic<bool> has_grown_ = false;
  std::atomic<bool> has_waiter_ = false;
  Clock::time_point moved_;
};

}  // namespace transom
