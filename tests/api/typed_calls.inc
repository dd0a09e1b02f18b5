/* Defines the table that TABLE names. */
#include "api/typed_calls.h"

/* Statements that make one call and return, if the spelling is theirs. `keep` stores a result. */
#define SPELLED(as, statement) \
  if (c->spelling == (as)) return (statement), true;
#define UNTYPED(keep, plain, on_ctx, ...) \
  SPELLED(NAMED, keep plain(__VA_ARGS__)) \
  SPELLED(NAMED_CTX, keep on_ctx(c->ctx, __VA_ARGS__))
#define TYPED(keep, name, call, ...)                                     \
  UNTYPED(keep, shmem_##name##call, shmem_ctx_##name##call, __VA_ARGS__) \
  SPELLED(GENERIC, keep shmem##call(__VA_ARGS__))                        \
  SPELLED(GENERIC_CTX, keep shmem##call(c->ctx, __VA_ARGS__))
/* Here `name` starts with _, or with x_ for an extension. */
#define LOCAL(keep, name, call, ...)                  \
  SPELLED(NAMED, keep shmem##name##call(__VA_ARGS__)) \
  SPELLED(GENERIC, keep shmem##call(__VA_ARGS__))
#define OLD(keep, name, call, ...)                          \
  SPELLED(DEPRECATED, keep shmem_##name##call(__VA_ARGS__)) \
  SPELLED(DEPRECATED_GENERIC, keep shmem##call(__VA_ARGS__))
#define WHEN(condition, ...) \
  if (condition) {           \
    __VA_ARGS__              \
  }
#define OP(which, ...) WHEN(c->op == (which), __VA_ARGS__)

#define BUFFERS(T) (T*)c->dest, (const T*)c->source
#define WHOLE(T) BUFFERS(T), c->count, c->pe
#define SIGNALLED(T) BUFFERS(T), c->count, c->signal_word, c->signal, SHMEM_SIGNAL_ADD, c->pe
#define STRIDED(T) BUFFERS(T), c->dst, c->sst, c->count, c->pe
#define BLOCKED(T) BUFFERS(T), c->dst, c->sst, c->block, c->count, c->pe

#define RMA(name, T)                                                   \
  static bool transfer_##name(const struct Transfer* c) {              \
    OP(PUT, TYPED(, name, _put, WHOLE(T)))                             \
    OP(PUT_NBI, TYPED(, name, _put_nbi, WHOLE(T)))                     \
    OP(PUT_SIGNAL, TYPED(, name, _put_signal, SIGNALLED(T)))           \
    OP(PUT_SIGNAL_NBI, TYPED(, name, _put_signal_nbi, SIGNALLED(T)))   \
    OP(IPUT, TYPED(, name, _iput, STRIDED(T)))                         \
    OP(IBPUT, TYPED(, name, _ibput, BLOCKED(T)))                       \
    OP(P, TYPED(, name, _p, (T*)c->dest, *(const T*)c->source, c->pe)) \
    OP(GET, TYPED(, name, _get, WHOLE(T)))                             \
    OP(GET_NBI, TYPED(, name, _get_nbi, WHOLE(T)))                     \
    OP(IGET, TYPED(, name, _iget, STRIDED(T)))                         \
    OP(IBGET, TYPED(, name, _ibget, BLOCKED(T)))                       \
    OP(G, TYPED(*(T*)c->dest =, name, _g, (const T*)c->source, c->pe)) \
    return false;                                                      \
  }

#define BY_SIZE(call, ...) UNTYPED(, shmem_##call, shmem_ctx_##call, __VA_ARGS__)
#define CONTIGUOUS_OPS(size)                                           \
  OP(PUT, BY_SIZE(put##size, WHOLE(void)))                             \
  OP(PUT_NBI, BY_SIZE(put##size##_nbi, WHOLE(void)))                   \
  OP(PUT_SIGNAL, BY_SIZE(put##size##_signal, SIGNALLED(void)))         \
  OP(PUT_SIGNAL_NBI, BY_SIZE(put##size##_signal_nbi, SIGNALLED(void))) \
  OP(GET, BY_SIZE(get##size, WHOLE(void)))                             \
  OP(GET_NBI, BY_SIZE(get##size##_nbi, WHOLE(void)))
#define SIZED(size)                                       \
  static bool transfer_##size(const struct Transfer* c) { \
    CONTIGUOUS_OPS(size)                                  \
    OP(IPUT, BY_SIZE(iput##size, STRIDED(void)))          \
    OP(IBPUT, BY_SIZE(ibput##size, BLOCKED(void)))        \
    OP(IGET, BY_SIZE(iget##size, STRIDED(void)))          \
    OP(IBGET, BY_SIZE(ibget##size, BLOCKED(void)))        \
    return false;                                         \
  }

#define WORD(T) (T*)c->word
#define VALUE(T) WORD(T), *(const T*)c->value, c->pe
#define CONDITION(T) WORD(T), *(const T*)c->condition, *(const T*)c->value, c->pe
#define FETCHING(which, name, T, call, ...)                                       \
  OP(which, WHEN(!c->nbi, TYPED(*(T*)c->old =, name, _atomic##call, __VA_ARGS__)) \
                WHEN(c->nbi, TYPED(, name, _atomic##call##_nbi, (T*)c->old, __VA_ARGS__)))
#define POSTING(which, name, call, ...) \
  OP(which, WHEN(!c->nbi, TYPED(, name, _atomic##call, __VA_ARGS__)))

#define EXTENDED(name, T)                          \
  FETCHING(FETCH, name, T, _fetch, WORD(T), c->pe) \
  FETCHING(SWAP, name, T, _swap, VALUE(T))         \
  POSTING(SET, name, _set, VALUE(T))
#define STANDARD(name, T)                                      \
  EXTENDED(name, T)                                            \
  FETCHING(COMPARE_SWAP, name, T, _compare_swap, CONDITION(T)) \
  FETCHING(FETCH_INC, name, T, _fetch_inc, WORD(T), c->pe)     \
  FETCHING(FETCH_ADD, name, T, _fetch_add, VALUE(T))           \
  POSTING(INC, name, _inc, WORD(T), c->pe)                     \
  POSTING(ADD, name, _add, VALUE(T))
#define BITWISE(name, T)                             \
  STANDARD(name, T)                                  \
  FETCHING(FETCH_AND, name, T, _fetch_and, VALUE(T)) \
  FETCHING(FETCH_OR, name, T, _fetch_or, VALUE(T))   \
  FETCHING(FETCH_XOR, name, T, _fetch_xor, VALUE(T)) \
  POSTING(AND, name, _and, VALUE(T))                 \
  POSTING(OR, name, _or, VALUE(T))                   \
  POSTING(XOR, name, _xor, VALUE(T))
#define OLD_EXTENDED(name, T)                                 \
  OP(FETCH, OLD(*(T*)c->old =, name, _fetch, WORD(T), c->pe)) \
  OP(SWAP, OLD(*(T*)c->old =, name, _swap, VALUE(T)))         \
  OP(SET, OLD(, name, _set, VALUE(T)))
#define OLD_STANDARD(name, T)                                      \
  OLD_EXTENDED(name, T)                                            \
  OP(COMPARE_SWAP, OLD(*(T*)c->old =, name, _cswap, CONDITION(T))) \
  OP(FETCH_INC, OLD(*(T*)c->old =, name, _finc, WORD(T), c->pe))   \
  OP(FETCH_ADD, OLD(*(T*)c->old =, name, _fadd, VALUE(T)))         \
  OP(INC, OLD(, name, _inc, WORD(T), c->pe))                       \
  OP(ADD, OLD(, name, _add, VALUE(T)))

#define WORDS(T) (T*)c->words, c->count
#define EITHER(keep, name, T, call, ...)                                               \
  WHEN(!c->vector, LOCAL(keep, name, call, __VA_ARGS__, c->cmp, *(const T*)c->values)) \
  WHEN(c->vector, LOCAL(keep, name, call##_vector, __VA_ARGS__, c->cmp, (const T*)c->values))
#define SCALAR(name, T)                                                                          \
  OP(ONE,                                                                                        \
     WHEN(!c->vector,                                                                            \
          WHEN(c->waits, LOCAL(, name, _wait_until, (T*)c->words, c->cmp, *(const T*)c->values)) \
              WHEN(!c->waits,                                                                    \
                   LOCAL(*result =, name, _test, (T*)c->words, c->cmp, *(const T*)c->values))))
#define ARRAY_FORMS(name, T)                                                                   \
  WHEN(c->waits, OP(ALL, EITHER(, name, T, _wait_until_all, WORDS(T), c->status))              \
                     OP(ANY, EITHER(*result =, name, T, _wait_until_any, WORDS(T), c->status)) \
                         OP(SOME, EITHER(*result =, name, T, _wait_until_some, WORDS(T),       \
                                         c->indices, c->status)))                              \
  OP(ALL, EITHER(*result =, name, T, _test_all, WORDS(T), c->status))                          \
  OP(ANY, EITHER(*result =, name, T, _test_any, WORDS(T), c->status))                          \
  OP(SOME, EITHER(*result =, name, T, _test_some, WORDS(T), c->indices, c->status))
#define ARRAYS(name, T) SCALAR(_##name, T) ARRAY_FORMS(_##name, T)
#define SHORTS(name, T) SCALAR(_##name, T) ARRAY_FORMS(x_##name, T)
#define OLD_WAIT(name, T)                                                \
  WHEN(c->op == ONE && c->waits && !c->vector && c->cmp == SHMEM_CMP_NE, \
       SPELLED(DEPRECATED, shmem_##name##_wait((T*)c->words, *(const T*)c->values)))

#define NONE(name, T) (void)c;

/* The name and the type, then its atomics, deprecated atomics, waits and deprecated wait. */
#define TYPES(X)                                                   \
  X(float, float, EXTENDED, OLD_EXTENDED, NONE, NONE)              \
  X(double, double, EXTENDED, OLD_EXTENDED, NONE, NONE)            \
  X(longdouble, long double, NONE, NONE, NONE, NONE)               \
  X(char, char, NONE, NONE, NONE, NONE)                            \
  X(schar, signed char, NONE, NONE, NONE, NONE)                    \
  X(short, short, NONE, NONE, SHORTS, OLD_WAIT)                    \
  X(int, int, STANDARD, OLD_STANDARD, ARRAYS, OLD_WAIT)            \
  X(long, long, STANDARD, OLD_STANDARD, ARRAYS, OLD_WAIT)          \
  X(longlong, long long, STANDARD, OLD_STANDARD, ARRAYS, OLD_WAIT) \
  X(uchar, unsigned char, NONE, NONE, NONE, NONE)                  \
  X(ushort, unsigned short, NONE, NONE, SHORTS, NONE)              \
  X(uint, unsigned int, BITWISE, NONE, ARRAYS, NONE)               \
  X(ulong, unsigned long, BITWISE, NONE, ARRAYS, NONE)             \
  X(ulonglong, unsigned long long, BITWISE, NONE, ARRAYS, NONE)    \
  X(int8, int8_t, NONE, NONE, NONE, NONE)                          \
  X(int16, int16_t, NONE, NONE, NONE, NONE)                        \
  X(int32, int32_t, BITWISE, NONE, ARRAYS, NONE)                   \
  X(int64, int64_t, BITWISE, NONE, ARRAYS, NONE)                   \
  X(uint8, uint8_t, NONE, NONE, NONE, NONE)                        \
  X(uint16, uint16_t, NONE, NONE, NONE, NONE)                      \
  X(uint32, uint32_t, BITWISE, NONE, ARRAYS, NONE)                 \
  X(uint64, uint64_t, BITWISE, NONE, ARRAYS, NONE)                 \
  X(size, size_t, STANDARD, NONE, ARRAYS, NONE)                    \
  X(ptrdiff, ptrdiff_t, STANDARD, NONE, ARRAYS, NONE)

#define FUNCTIONS(name, T, ATOMICS, OLD_ATOMICS, WAITS, OLD_WAITS) \
  RMA(name, T)                                                     \
  static bool amo_##name(const struct Amo* c) {                    \
    ATOMICS(name, T)                                               \
    WHEN(!c->nbi, OLD_ATOMICS(name, T))                            \
    return false;                                                  \
  }                                                                \
  static bool look_##name(const struct Look* c, size_t* result) {  \
    *result = c->waits;                                            \
    WAITS(name, T)                                                 \
    OLD_WAITS(name, T)                                             \
    return false;                                                  \
  }

TYPES(FUNCTIONS)
SIZED(8)
SIZED(16)
SIZED(32)
SIZED(64)
SIZED(128)

static bool transfer_mem(const struct Transfer* c) {
  CONTIGUOUS_OPS(mem)
  return false;
}

#define ROW(name, T, ...) \
  {#name, sizeof(T), (T)-1 < (T)1, transfer_##name, amo_##name, look_##name},

const struct TypedCalls TABLE[] = {
    TYPES(ROW){"8", 1, false, transfer_8, NULL, NULL},
    {"16", 2, false, transfer_16, NULL, NULL},
    {"32", 4, false, transfer_32, NULL, NULL},
    {"64", 8, false, transfer_64, NULL, NULL},
    {"128", 16, false, transfer_128, NULL, NULL},
    {"mem", 1, false, transfer_mem, NULL, NULL},
    {NULL, 0, false, NULL, NULL, NULL},
};
