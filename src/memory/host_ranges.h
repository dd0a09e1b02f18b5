// Private memory that is known to be the host's without asking a GPU's driver: the calling thread's
// stack, and the area from which malloc takes small blocks.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace transom {

// The size publishes the start. One that is out of date only leaves a pointer to the driver.
struct HostRange {
  std::atomic<uintptr_t> start;
  std::atomic<size_t> size;

  [[gnu::always_inline]] bool holds(const void* pointer) const {
    const size_t known = size.load(std::memory_order_acquire);
    return reinterpret_cast<uintptr_t>(pointer) - start.load(std::memory_order_relaxed) < known;
  }
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local HostRange own_stack;
[[gnu::visibility("hidden")]] extern constinit HostRange break_area;

// Brings both up to date, and returns whether either holds `pointer`.
bool find_in_host_ranges(const void* pointer);

// For when the driver cannot be asked: whether the CPU would fault there, as it does on GPU memory.
// It takes a system call.
bool cpu_would_fault(const void* pointer);

}  // namespace transom
