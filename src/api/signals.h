// Puts with a signal, without their types.
#pragma once

#include <shmem.h>

#include "base/mode.h"

namespace transom::api {

// The program's arguments, not yet checked.
struct SignalArguments {
  uint64_t* word;
  uint64_t value;
  int op;
};

void put_signal(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
                size_t width, const SignalArguments& signal, int pe, Mode mode) noexcept;

}  // namespace transom::api
