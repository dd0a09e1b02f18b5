// Every collective that moves data, with one signature, and the arithmetic of its type.
#pragma once

#include <shmemx.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace transom::test {

enum class Kind : uint8_t {
  broadcast,
  collect,
  fcollect,
  alltoall,
  alltoalls,
  reduce,
  inscan,
  exscan
};
enum class Op : uint8_t { none, bit_and, bit_or, bit_xor, max, min, sum, prod };

// Values are such that any order of operations gives the same result.
struct ElementType {
  size_t width;
  void (*make)(std::byte* value, uint64_t random, Op op);
  void (*apply)(std::byte* left, const std::byte* right, Op op);
  bool (*equal)(const std::byte* one, const std::byte* other);
};

struct ActiveSet {
  int start = 0;
  int log_stride = 0;
  int size = 0;
  long* sync = nullptr;
};

// A function takes those that it has.
struct Arguments {
  shmem_team_t team;
  ActiveSet set;
  void* dest;
  const void* source;
  size_t count;
  int root;
  ptrdiff_t dest_stride;
  ptrdiff_t source_stride;
};

struct Collective {
  const char* name;
  Kind kind;
  Op op;
  const ElementType* type;
  bool takes_set;
  int (*call)(const Arguments&);                  // 0 for a function without a result
  int (*start)(const Arguments&, shmemx_req_h*);  // the nonblocking form, if there is one
};

std::span<const Collective> collectives();

// Throws for an unknown name.
const Collective& collective(std::string_view name);

}  // namespace transom::test
