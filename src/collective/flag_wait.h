// The wait for a flag of a sync buffer. One that lasts is checked for a mismatch and a deadlock.
#pragma once

#include <memory>

#include "collective/group_monitor.h"
#include "progress/task.h"

namespace transom {

// A flag's low bits are never 0, and distinguish its message from the cell's previous one. Its high
// bits are the signature of the sender's call.
inline constexpr uint64_t sequence_bits = 0xffffff;
inline constexpr uint64_t always_set = 0x800000;

// Release: publishes a cell's value, and the program's earlier stores, to load_flag().
inline void store_flag(std::byte* flag, uint64_t value) {
  __atomic_store_n(reinterpret_cast<uint64_t*>(flag), value, __ATOMIC_RELEASE);
}

inline uint64_t load_flag(const std::byte* flag) {
  return __atomic_load_n(reinterpret_cast<const uint64_t*>(flag), __ATOMIC_ACQUIRE);
}

class FlagWait final : public Task {
 public:
  explicit FlagWait(const GroupMonitor& monitor) : monitor_(monitor) {}

  // Returns this task, or null if `pe` has written the value already. A flag with a different
  // signature never matches, so correct calls pay nothing for that check.
  Task* until(const std::byte* flag, uint64_t value, int pe) {
    flag_ = flag;
    value_ = value;
    pe_ = pe;
    return advance() == Status::finished ? nullptr : this;
  }

  Status advance() override {
    if (!arrived()) return Status::waiting;
    if (long_wait_) [[unlikely]] {
      end_long_wait();
    }
    return Status::finished;
  }

  std::string describe() const override;
  void review(Clock::duration waited) override;

 private:
  void end_long_wait();
  bool arrived() const { return load_flag(flag_) == value_; }

  const GroupMonitor& monitor_;
  const std::byte* flag_ = nullptr;
  uint64_t value_ = 0;
  int pe_ = 0;
  std::unique_ptr<GroupMonitor::LongWait> long_wait_;
  uint64_t suspect_ = 0;  // what the flag held at the last review
  Clock::duration suspect_since_{};
};

}  // namespace transom
