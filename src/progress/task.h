// Work that has to wait, in a form that never does. The progress engine advances it, or else a
// blocking call does, in wait_for().
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace transom {

class Task {
 public:
  enum class Status : uint8_t {
    waiting,
    moved,    // what it waits for has come nearer
    stepped,  // one wait has ended, and another has begun
    finished,
  };

  // Does what can be done without waiting. A task that throws has finished.
  virtual Status advance() = 0;

  // Completes the sentence "shmem_quiet has waited 5 s for ...".
  virtual std::string describe() const = 0;

  // Called now and then in a long wait. Throws if that wait can never end.
  virtual void review() {}

 protected:
  ~Task() = default;

 private:
  friend class ProgressEngine;

  Task* next_scheduled_ = nullptr;
};

// A task that waits for other tasks, one after another.
class Sequence : public Task {
 public:
  Status advance() final {
    Status least = Status::waiting;
    for (;; least = Status::stepped) {
      if (awaited_ != nullptr) {
        const Status status = awaited_->advance();
        if (status != Status::finished) return status > least ? status : least;
      }
      if ((awaited_ = resume()) == nullptr) return Status::finished;
    }
  }

  std::string describe() const final { return awaited_->describe(); }
  void review() final { awaited_->review(); }

 protected:
  ~Sequence() = default;

  // Goes on up to the next task that it must wait for, and returns that; or null at the end.
  virtual Task* resume() = 0;

  Task* awaited_ = nullptr;
};

}  // namespace transom
