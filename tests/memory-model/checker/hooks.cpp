// The functions that Clang calls in code built with -fsanitize=thread -femulated-tls.
#include <cstring>
#include <functional>

#include "memory-model/checker/checker.h"

namespace model = transom::model;

namespace {

template <class Combine>
uint64_t combine_with(uint64_t old, uint64_t operand) {
  return Combine()(old, operand);
}

struct Replace {
  uint64_t operator()(uint64_t /*old*/, uint64_t operand) const { return operand; }
};

struct ThreadLocal {
  size_t size;
  size_t alignment;
  void* unused;
  const void* initial;
};

}  // namespace

#define SITE reinterpret_cast<uintptr_t>(__builtin_return_address(0))

#define PLAIN(name, size, writes) \
  void __tsan_##name(const void* start) { model::access(start, size, writes, SITE); }

#define PLAIN_HOOKS(size)                  \
  PLAIN(read##size, size, false)           \
  PLAIN(write##size, size, true)           \
  PLAIN(unaligned_read##size, size, false) \
  PLAIN(unaligned_write##size, size, true)

#define UPDATE(bits, name, Combine)                                                        \
  uint##bits##_t __tsan_atomic##bits##_##name(void* word, uint##bits##_t operand,          \
                                              std::memory_order order) {                   \
    return model::update({word, (bits) / 8, order, SITE}, combine_with<Combine>, operand); \
  }

#define ATOMIC_HOOKS(bits)                                                                      \
  uint##bits##_t __tsan_atomic##bits##_load(void* word, std::memory_order order) {              \
    return model::load({word, (bits) / 8, order, SITE});                                        \
  }                                                                                             \
  void __tsan_atomic##bits##_store(void* word, uint##bits##_t value, std::memory_order order) { \
    model::store({word, (bits) / 8, order, SITE}, value);                                       \
  }                                                                                             \
  uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                    \
      void* word, uint##bits##_t compare, uint##bits##_t value, std::memory_order order,        \
      std::memory_order on_failure) {                                                           \
    return model::compare_swap({word, (bits) / 8, order, SITE}, compare, value, on_failure);    \
  }                                                                                             \
  UPDATE(bits, exchange, Replace)                                                               \
  UPDATE(bits, fetch_add, std::plus<>)                                                          \
  UPDATE(bits, fetch_sub, std::minus<>)                                                         \
  UPDATE(bits, fetch_and, std::bit_and<>)                                                       \
  UPDATE(bits, fetch_or, std::bit_or<>)                                                         \
  UPDATE(bits, fetch_xor, std::bit_xor<>)

// Clang 14 calls the C library's functions, which the link wraps. Later ones call hooks.
#define COPY_HOOKS(prefix)                                                            \
  void* prefix##memmove(void* to, const void* from, size_t size) {                    \
    model::access(from, size, false, SITE);                                           \
    model::access(to, size, true, SITE);                                              \
    return std::memmove(to, from, size);                                              \
  }                                                                                   \
  [[gnu::alias(#prefix "memmove")]] void* prefix##memcpy(void*, const void*, size_t); \
  void* prefix##memset(void* to, int value, size_t size) {                            \
    model::access(to, size, true, SITE);                                              \
    return std::memset(to, value, size);                                              \
  }

extern "C" {

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
PLAIN(vptr_read, sizeof(void*), false)
PLAIN(vptr_update, sizeof(void*), true)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)
COPY_HOOKS(__wrap_)
COPY_HOOKS(__tsan_)

int __wrap_memcmp(const void* one, const void* other, size_t size) {
  model::access(one, size, false, SITE);
  model::access(other, size, false, SITE);
  return std::memcmp(one, other, size);
}

[[gnu::alias("__wrap_memcmp")]] int __wrap_bcmp(const void*, const void*, size_t);

void __tsan_atomic_thread_fence(std::memory_order order) { model::fence(order, SITE); }
void __tsan_atomic_signal_fence(std::memory_order /*order*/) {}
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}

// Relacy's threads are fibers, which would share one copy.
void* __emutls_get_address(const ThreadLocal* variable) {
  return model::own_copy(variable, variable->size, variable->initial);
}

}  // extern "C"
