// The collectives without their types; the generated functions forward to these. `call` is the
// public name, for messages, and `width` is the size of one element. None of them throws.
#pragma once

#include <shmem.h>

#include <cstddef>

#include "collective/operation.h"

namespace transom::api {

int broadcast(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
              size_t width, int root) noexcept;
int collect(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
            size_t width) noexcept;
int fcollect(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoall(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
             size_t width) noexcept;
int alltoalls(const char* call, shmem_team_t team, void* dest, const void* source,
              ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) noexcept;
int reduce(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
           Operation operation) noexcept;
int inscan(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept;
int exscan(const char* call, shmem_team_t team, void* dest, const void* source, size_t count,
           Element element) noexcept;

// The deprecated forms name their PEs in each call.
struct ActiveSet {
  int start;
  int log_stride;
  int size;
  long* sync;
};

void broadcast(const char* call, const ActiveSet& set, void* dest, const void* source, size_t count,
               size_t width, int root) noexcept;
void collect(const char* call, const ActiveSet& set, void* dest, const void* source, size_t count,
             size_t width) noexcept;
void fcollect(const char* call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept;
void alltoall(const char* call, const ActiveSet& set, void* dest, const void* source, size_t count,
              size_t width) noexcept;
void alltoalls(const char* call, const ActiveSet& set, void* dest, const void* source,
               ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t width) noexcept;
// It needs no pWrk.
void reduce(const char* call, const ActiveSet& set, void* dest, const void* source, int count,
            Operation operation) noexcept;

}  // namespace transom::api
