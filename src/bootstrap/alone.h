// The bootstrap of a program that no launcher started.
#pragma once

#include <unistd.h>

#include "bootstrap/bootstrap.h"

namespace transom {

class Alone final : public Bootstrap {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void merge(std::span<std::byte> /*bytes*/) override {}

  [[noreturn]] void abort(int status) override { _exit(status); }
};

}  // namespace transom
