#include "memory/host_ranges.h"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/bytes.h"
#include "base/words.h"
#include "topology/system_files.h"

namespace transom {
namespace {

void find_own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  // A stack without a limit is said to reach the next mapping, and others may come between.
  const size_t sure = std::min(size, 64 * MiB);
  own_stack.start = reinterpret_cast<uintptr_t>(lowest) + (size - sure);
  own_stack.size = sure;
}

// It is the 47th field of that file, and the second may have spaces (proc(5)). 0 if it is unknown.
uintptr_t find_start_of_break_area() {
  const std::string status = read_file("/proc/self/stat");
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  constexpr size_t index = 47 - 3;
  return fields.size() > index ? leading_number(fields[index]).value_or(0) : 0;
}

}  // namespace

constinit thread_local HostRange own_stack{};
constinit HostRange break_area{};

bool find_in_host_ranges(const void* pointer) {
  if (own_stack.size == 0) find_own_stack();
  if (own_stack.holds(pointer) || break_area.holds(pointer)) return true;
  static const uintptr_t start = break_area.start = find_start_of_break_area();
  const auto end = reinterpret_cast<uintptr_t>(sbrk(0));
  // Under Valgrind the kernel's area is not the program's.
  const size_t size = start != 0 && end - start < 16 * GiB ? end - start : 0;
  if (size != break_area.size) break_area.size = size;
  return break_area.holds(pointer);
}

bool cpu_would_fault(const void* pointer) {
  std::byte byte{};
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(pointer), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

}  // namespace transom
