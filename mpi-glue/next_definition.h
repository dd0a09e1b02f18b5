// Finds the function that one of Transom's hides.
#pragma once

#include <dlfcn.h>

namespace transom {

// Where its library comes before Transom on the link line, it is the first definition, not the
// next.
template <class Function>
Function* next_definition(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<Function*>(next != nullptr ? next : dlsym(RTLD_DEFAULT, name));
}

}  // namespace transom
