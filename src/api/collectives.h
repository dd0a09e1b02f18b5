// The collectives without their types; the generated functions forward to these. `call` is the
// public name, and `width` is the size of one element. None of them throws.
#pragma once

#include <shmem.h>

#include <cstddef>

#include "collective/collective_call.h"
#include "collective/operation.h"

namespace transom::api {

int broadcast(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
              size_t width, int root) noexcept;
int collect(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
            size_t width) noexcept;
int fcollect(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoall(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoalls(Routine call, shmem_team_t team, void* dest, const void* source,
              ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) noexcept;
int reduce(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Operation operation) noexcept;
int inscan(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept;
int exscan(Routine call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept;

// The deprecated forms name their PEs in each call.
struct ActiveSet {
  int start;
  int log_stride;
  int size;
  long* sync;
};

void broadcast(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
               size_t width, int root) noexcept;
void collect(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
             size_t width) noexcept;
void fcollect(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept;
void alltoall(Routine call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept;
void alltoalls(Routine call, const ActiveSet& set, void* dest, const void* source,
               ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) noexcept;
// Transom does not use pWrk.
void reduce(Routine call, const ActiveSet& set, void* dest, const void* source, int count,
            Operation operation) noexcept;

}  // namespace transom::api
