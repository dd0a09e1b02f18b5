// Keeps signals from this thread for a while.
#pragma once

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

}  // namespace transom
