// Work that goes on after the call that started it has returned.
#pragma once

#include <cstdint>

namespace transom {

class Task {
 public:
  enum class Status : uint8_t { waiting, moved, finished };

  // Does what can be done without waiting. Whichever thread polls the engine calls it, under the
  // engine's lock, until it has finished.
  virtual Status advance() noexcept = 0;

 protected:
  ~Task() = default;

 private:
  friend class ProgressEngine;

  Task* next_scheduled_ = nullptr;
};

}  // namespace transom
