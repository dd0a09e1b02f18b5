// The collectives without their types; the generated functions forward to these. `call` is the
// public name, and `width` is the size of one element. None of them throws.
#pragma once

#include <shmemx.h>

#include <cstddef>

#include "base/reduction.h"
#include "collective/collective_call.h"

namespace transom::api {

// The deprecated forms name their PEs in each call.
struct ActiveSet {
  int start;
  int log_stride;
  int size;
  long* sync;
};

// The three forms of a collective.
struct Form {
  explicit Form(shmem_team_t team) : team(team) {}
  Form(shmem_team_t team, shmemx_req_h* request)
      : team(team), is_nonblocking(true), request(request) {}
  explicit Form(const ActiveSet& set) : set(&set) {}

  shmem_team_t team = SHMEM_TEAM_INVALID;
  const ActiveSet* set = nullptr;
  bool is_nonblocking = false;
  shmemx_req_h* request = nullptr;
};

int sync(Routine call, const Form& form) noexcept;
int broadcast(Routine call, const Form& form, void* dest, const void* source, size_t count,
              size_t width, int root) noexcept;
int collect(Routine call, const Form& form, void* dest, const void* source, size_t count,
            size_t width) noexcept;
int fcollect(Routine call, const Form& form, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoall(Routine call, const Form& form, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoalls(Routine call, const Form& form, void* dest, const void* source, ptrdiff_t dest_stride,
              ptrdiff_t source_stride, size_t count, size_t width) noexcept;
int reduce(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Operation operation) noexcept;
// The deprecated form, whose count is signed. Transom does not use its pWrk.
int reduce(Routine call, const Form& form, void* dest, const void* source, int count,
           Operation operation) noexcept;
int inscan(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Element element) noexcept;
int exscan(Routine call, const Form& form, void* dest, const void* source, size_t count,
           Element element) noexcept;

}  // namespace transom::api
