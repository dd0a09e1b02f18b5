// Scoped guards that block signals or cancellation for the calling thread.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

#include "base/owned.h"

namespace transom {

class SignalsBlocked : Immovable {
 public:
  explicit SignalsBlocked(std::initializer_list<int> except = {}) {
    sigset_t all;
    sigfillset(&all);
    for (const int signal : except) sigdelset(&all, signal);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Cancellation unwinds the stack, which would abort the process at the C boundary and leave
// operations half done. A deferred request acts at the program's next cancellation point.
class CancellationBlocked : Immovable {
 public:
  explicit CancellationBlocked(bool now = true) {
    if (now) block();
  }
  ~CancellationBlocked() {
    if (before_ == PTHREAD_CANCEL_ENABLE) pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  }

  void block() {
    if (before_ == unasked) pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_);
  }

 private:
  static constexpr int unasked = -1;

  int before_ = unasked;
};

}  // namespace transom
