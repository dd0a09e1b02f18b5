// The bootstrap of a program that no launcher started.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "bootstrap/bootstrap.h"

namespace transom {

class Alone final : public Bootstrap {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void allgather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    std::copy(mine.begin(), mine.end(), all.begin());
  }

  [[noreturn]] void abort(int status) override { _exit(status); }
};

}  // namespace transom
