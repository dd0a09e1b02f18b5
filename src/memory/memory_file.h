// Memfds: memory that can be handed to another process, that the size of /dev/shm does not limit,
// and that a killed job does not leave behind.
#pragma once

#include <cstddef>

#include "base/bytes.h"
#include "base/owned.h"

namespace transom {

inline constexpr size_t huge_page_size = 2 * MiB;

size_t page_size();

// Creates an empty memfd. `name` shows in /proc/PID/maps.
Descriptor create_memory_file(const char* name);

// Allocates nothing. Throws where `ulimit -f` would have the kernel kill the process.
void lengthen_memory_file(int descriptor, size_t size);

}  // namespace transom
