// Finds the original of a function that Transom interposes on.
#pragma once

#include <dlfcn.h>

namespace transom {

// If the original's library is linked before Transom, RTLD_NEXT fails, so take the first
// definition.
template <class Function>
Function* next_definition(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<Function*>(next != nullptr ? next : dlsym(RTLD_DEFAULT, name));
}

}  // namespace transom
