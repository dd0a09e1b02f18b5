// Everything below the C boundary reports failure by throwing Error. Its text gives the object,
// the cause and the cure; the boundary adds the PE and the call.
#pragma once

#include <stdexcept>

#include "base/text.h"

namespace transom {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown on every PE at once by a collective step. Only the PE whose `reports` is set prints it,
// so the user reads the cause once.
class JobError : public Error {
 public:
  JobError(const std::string& text, bool reports) : Error(text), reports_(reports) {}
  bool reports() const { return reports_; }

 private:
  bool reports_;
};

// Thrown when the job is already ending. It does not derive from Error, so that no handler mistakes
// it for a failed operation and continues.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs several steps even if some throw, and keeps the first exception.
class FirstError {
 public:
  template <class Step>
  void attempt(Step&& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!first_) first_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::exception_ptr first_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

}  // namespace transom
