// Finds the variable or heap block that holds a symmetric address. Thread-safe.
#pragma once

#include <string>

#include "memory/segment.h"

namespace transom {

class Runtime;

// "flag", "byte 24 of table", "byte 8 of the heap block at 0x7f0000000040", or only the address.
std::string describe_object(Runtime& runtime, const void* pointer);

// Throws if `size` bytes, which the argument `name` points to, are not within one live object.
void check_within_object(Runtime& runtime, const char* name, const void* pointer, size_t size);

}  // namespace transom
