/* Every typed one-sided function behind a few untyped ones. typed_calls.inc lists the types by
 * hand, so it checks the generator's table too. It is compiled as C11 and as C++. */
#pragma once

/* NOLINTBEGIN: this is C. */

#include <shmem.h>
#include <stdbool.h>

enum Spelling { NAMED, NAMED_CTX, GENERIC, GENERIC_CTX, DEPRECATED, DEPRECATED_GENERIC };

enum TransferOp {
  PUT,
  PUT_NBI,
  PUT_SIGNAL,
  PUT_SIGNAL_NBI,
  IPUT,
  IBPUT,
  P,
  GET,
  GET_NBI,
  IGET,
  IBGET,
  G
};

struct Transfer {
  enum TransferOp op;
  enum Spelling spelling;
  shmem_ctx_t ctx;
  int pe;
  void* dest;
  const void* source;
  ptrdiff_t dst, sst;
  size_t block, count;
  uint64_t* signal_word;
  uint64_t signal;
};

enum AmoOp {
  FETCH,
  SET,
  SWAP,
  COMPARE_SWAP,
  FETCH_INC,
  INC,
  FETCH_ADD,
  ADD,
  FETCH_AND,
  AND,
  FETCH_OR,
  OR,
  FETCH_XOR,
  XOR
};

struct Amo {
  enum AmoOp op;
  enum Spelling spelling;
  bool nbi;
  shmem_ctx_t ctx;
  int pe;
  void* word;
  const void *value, *condition;
  void* old;
};

enum LookOp { ONE, ALL, ANY, SOME };

struct Look {
  enum LookOp op;
  enum Spelling spelling;
  bool waits, vector;
  void* words;
  size_t count;
  const int* status;
  int cmp;
  const void* values;
  size_t* indices;
};

/* Each function returns false, having done nothing, if the type has no such call. A wait that
 * returns nothing has the result 1. */
struct TypedCalls {
  const char* name; /* null at the end of a table */
  size_t width;
  bool is_signed;
  bool (*transfer)(const struct Transfer*);
  bool (*amo)(const struct Amo*);
  bool (*look)(const struct Look*, size_t* result);
};

#ifdef __cplusplus
extern "C" {
#endif
extern const struct TypedCalls calls_from_c[], calls_from_cxx[];
#ifdef __cplusplus
}
#endif

/* NOLINTEND */
