/* The part of PTX that the double can run: threads that share nothing but global memory. */
#pragma once

#include "state.h"

enum { most_names = 48, longest_name = 32, most_instructions = 96, most_operands = 4 };

/* The first registers of every kernel. */
enum { thread_index, block_size, block_index, grid_size };

enum opcode {
  op_mov,
  op_ld,
  op_st,
  op_add,
  op_sub,
  op_mul,
  op_mad,
  op_and,
  op_or,
  op_xor,
  op_min,
  op_max,
  op_setp,
  op_selp,
  op_bra,
  op_ret,
  op_membar,
  op_bar
};

enum modifier {
  no_modifier,
  mod_param,
  mod_lo,
  mod_wide,
  mod_rn,
  mod_eq,
  mod_ne,
  mod_lt,
  mod_ge,
  mod_nan,
  mod_volatile,
  mod_sys,
  mod_sync
};

/* Its value is that of the register, if it has one, plus the constant. */
struct operand {
  int name; /* or -1 */
  uint64_t constant;
};

struct instruction {
  int guard; /* a predicate, or -1 */
  bool runs_if;
  enum opcode opcode;
  enum modifier modifier;
  char kind; /* b, u, s or f */
  unsigned bits;
  struct operand operands[most_operands];
};

/* A register, a label or the parameter. */
struct name {
  char text[longest_name];
  bool is_declared;
  unsigned bits;  /* of a register */
  uint64_t value; /* at a thread's start; a label's is its place in the code */
};

struct CUfunc_st {
  char title[longest_name];
  CUcontext context;
  size_t parameter_size; /* it has one */
  int name_count, length;
  struct name names[most_names];
  struct instruction code[most_instructions];
  CUfunction next;
};

/* ptx_parser.c. Returns the kernels of a module, each from malloc. Bad PTX is a breach. */
CUfunction parse_ptx(const char* text);

/* ptx_threads.c. A fault is a breach. */
void run_threads(CUfunction kernel, unsigned blocks, unsigned threads, const char* parameter);
