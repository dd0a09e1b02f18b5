// Whether a peer has failed, and why. Any thread may read this state.
#pragma once

#include <atomic>
#include <string>

#include "base/error.h"

namespace transom {

class Health {
 public:
  Health() = default;
  explicit Health(std::string name) : name_(std::move(name)) {}

  // The peer's name: "PE 3 on node7".
  const std::string& name() const { return name_; }

  bool failed() const { return failed_.load(std::memory_order_acquire); }
  const std::string& cause() const { return cause_; }

  void check() const {
    if (failed()) [[unlikely]] {
      fail(cause_);
    }
  }

  // Keeps only the first cause. Callers must not run concurrently.
  void set_failed(const std::string& cause) {
    if (failed()) return;
    cause_ = cause;
    failed_.store(true, std::memory_order_release);  // publishes the cause to failed()
  }

 private:
  std::string name_;
  std::atomic<bool> failed_ = false;
  std::string cause_;
};

}  // namespace transom
