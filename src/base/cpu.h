// Fences and spin hints, which differ between processors.
#pragma once

#include <atomic>

namespace transom {

#if defined(__x86_64__)

inline void relax_cpu() { __builtin_ia32_pause(); }

// The builtin emits this instruction only for a chosen CPU. One that lacks it skips it.
inline void prefetch_for_store(const void* line) { asm("prefetchw (%0)" ::"r"(line)); }

// A sequentially consistent fence. Some compilers emit mfence for one, which takes ten times as
// long as this locked instruction and orders nothing more in ordinary memory.
inline void full_fence() { asm volatile("lock orq $0, -64(%%rsp)" ::: "memory", "cc"); }

// x86 keeps stores in order, and memcpy ends its non-temporal stores with a fence of its own.
inline void release_fence() { std::atomic_signal_fence(std::memory_order_release); }

// x86 also keeps loads in order.
inline void acquire_fence() { std::atomic_signal_fence(std::memory_order_acquire); }

#else

inline void relax_cpu() { std::atomic_signal_fence(std::memory_order_seq_cst); }
inline void prefetch_for_store(const void* line) { __builtin_prefetch(line, 1); }
inline void acquire_fence() { std::atomic_thread_fence(std::memory_order_acquire); }
inline void full_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }
inline void release_fence() { std::atomic_thread_fence(std::memory_order_release); }

#endif

}  // namespace transom
