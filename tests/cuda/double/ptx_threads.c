/* Interprets a kernel, one thread after another. */
#include <string.h>

#include "ptx.h"

enum { remembered = 8 };

struct grid {
  CUfunction kernel;
  const char* parameter;
  const struct range* used[remembered]; /* the last few, since the list of all is long */
  unsigned turn;
};

static char* global_memory(struct grid* grid, CUdeviceptr address, size_t size) {
  if (address % size != 0) breach(grid->kernel->title, "a misaligned address faults");
  const struct range* range = NULL;
  for (int i = 0; i < remembered && range == NULL; ++i) {
    const struct range* each = grid->used[i];
    if (each != NULL && address - each->address < each->size) range = each;
  }
  if (range == NULL) {
    range = grid->used[grid->turn++ % remembered] = device_range(address);
    if (range == NULL || (range->access >> grid->kernel->context->device & 1) == 0) {
      breach(grid->kernel->title, "it uses an address that its GPU cannot reach");
    }
  }
  return range->bytes + (address - range->address);
}

static uint64_t load(struct grid* grid, const struct instruction* it, uint64_t address) {
  const size_t size = it->bits / 8;
  const bool is_parameter = it->modifier == mod_param;
  if (is_parameter && address + size > grid->kernel->parameter_size) {
    breach(grid->kernel->title, "it reads past its parameter");
  }
  uint64_t value = 0;
  memcpy(&value, is_parameter ? grid->parameter + address : global_memory(grid, address, size),
         size);
  return value;
}

/* Extends a value of the instruction's type to 64 bits. */
static uint64_t extended(const struct instruction* it, uint64_t value) {
  const unsigned spare = 64 - it->bits;
  return it->kind == 's' ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static double real(const struct instruction* it, uint64_t bits) {
  float narrow = 0;
  double wide = 0;
  memcpy(&narrow, &bits, sizeof narrow);
  memcpy(&wide, &bits, sizeof wide);
  return it->bits == 32 ? (double)narrow : wide;
}

/* A double has so many digits that rounding twice gives the right float. A GPU's NaNs have other
 * bits than a CPU's. */
static uint64_t compute_real(const struct instruction* it, double a, double b) {
  const double wide = it->opcode == op_add ? a + b : it->opcode == op_sub ? a - b : a * b;
  const float narrow = (float)wide;
  if (__builtin_isnan(wide)) return UINT64_MAX >> (65 - it->bits);
  uint64_t bits = 0;
  memcpy(&bits, it->bits == 32 ? (const void*)&narrow : (const void*)&wide, it->bits / 8);
  return bits;
}

static bool is_less(const struct instruction* it, uint64_t a, uint64_t b) {
  if (it->kind == 'f') return real(it, a) < real(it, b);
  return it->kind == 's' ? (int64_t)extended(it, a) < (int64_t)extended(it, b) : a < b;
}

static bool compare(const struct instruction* it, uint64_t a, uint64_t b) {
  if (it->modifier == mod_lt) return is_less(it, a, b);
  if (it->kind == 'f') {
    REQUIRE(it->modifier == mod_nan, "the double knows no such comparison of reals");
    return __builtin_isunordered(real(it, a), real(it, b));
  }
  return it->modifier == mod_ge ? !is_less(it, a, b) : (a == b) == (it->modifier == mod_eq);
}

static uint64_t compute(const struct instruction* it, uint64_t a, uint64_t b, uint64_t c) {
  if (it->modifier == mod_rn) return compute_real(it, real(it, a), real(it, b));
  switch (it->opcode) {
    case op_add: return a + b;
    case op_sub: return a - b;
    case op_mul: return extended(it, a) * extended(it, b);
    case op_mad: return a * b + c;
    case op_and: return a & b;
    case op_or: return a | b;
    case op_xor: return a ^ b;
    case op_min: return is_less(it, b, a) ? b : a;
    case op_max: return is_less(it, a, b) ? b : a;
    case op_setp: return compare(it, a, b);
    case op_selp: return c != 0 ? a : b;
    default: return a;
  }
}

#define VALUE(index)                                                       \
  ((it->operands[index].name < 0 ? 0 : values[it->operands[index].name]) + \
   it->operands[index].constant)

static void run_thread(struct grid* grid, uint64_t* values) {
  CUfunction kernel = grid->kernel;
  for (uint64_t next = 0; next < (uint64_t)kernel->length;) {
    const struct instruction* it = &kernel->code[next++];
    if (it->guard >= 0 && (values[it->guard] != 0) != it->runs_if) continue;
    if (it->opcode == op_ret) return;
    /* A barrier holds only if no thread waits for a later one. */
    if (it->opcode == op_membar || it->opcode == op_bar) continue;
    if (it->opcode == op_bra) {
      next = VALUE(0);
    } else if (it->opcode == op_st) {
      const uint64_t value = VALUE(1);
      memcpy(global_memory(grid, VALUE(0), it->bits / 8), &value, it->bits / 8);
    } else {
      const int result = it->operands[0].name;
      const uint64_t value = it->opcode == op_ld ? extended(it, load(grid, it, VALUE(1)))
                                                 : compute(it, VALUE(1), VALUE(2), VALUE(3));
      values[result] = value & UINT64_MAX >> (64 - kernel->names[result].bits);
    }
  }
}

void run_threads(CUfunction kernel, unsigned blocks, unsigned threads, const char* parameter) {
  struct grid grid = {.kernel = kernel, .parameter = parameter};
  uint64_t first[most_names] = {0};
  for (int i = 0; i < kernel->name_count; ++i) first[i] = kernel->names[i].value;
  first[block_size] = threads;
  first[grid_size] = blocks;
  for (first[block_index] = 0; first[block_index] < blocks; ++first[block_index]) {
    for (first[thread_index] = 0; first[thread_index] < threads; ++first[thread_index]) {
      uint64_t values[most_names];
      memcpy(values, first, sizeof values);
      run_thread(&grid, values);
    }
  }
}
