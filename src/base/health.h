// Whether a peer has failed, and why. Any thread may ask.
#pragma once

#include <atomic>
#include <string>

#include "base/error.h"

namespace transom {

class Health {
 public:
  bool failed() const { return failed_.load(std::memory_order_acquire); }
  const std::string& cause() const { return cause_; }

  void check() const {
    if (failed()) [[unlikely]] {
      fail(cause_);
    }
  }

  // The first cause stands. Callers exclude each other.
  void set_failed(const std::string& cause) {
    if (failed()) return;
    cause_ = cause;
    failed_.store(true, std::memory_order_release);  // publishes the cause to failed()
  }

 private:
  std::atomic<bool> failed_ = false;
  std::string cause_;
};

}  // namespace transom
