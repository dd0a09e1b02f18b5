// Limits how many of something there are at a time. Any thread may use it.
#pragma once

#include <atomic>

#include "base/owned.h"

namespace transom {

class Quota : Immovable {
  static void give_back(Quota* quota) { ++quota->left_; }

 public:
  // It is given back when it ends, which is before the quota does.
  using Share = Owned<Quota, give_back>;

  explicit Quota(long size) : left_(size) {}

  bool is_spent() const { return left_ <= 0; }

  // Null if none is left.
  Share take() {
    for (long left = left_; left > 0;) {
      if (left_.compare_exchange_weak(left, left - 1)) return Share(this);
    }
    return nullptr;
  }

 private:
  std::atomic<long> left_;
};

}  // namespace transom
