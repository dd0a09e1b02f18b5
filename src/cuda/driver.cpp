#include "cuda/driver.h"

#include <dlfcn.h>

namespace transom::cuda {

// The driver has threads and exit handlers of its own, so it is never unloaded.
const Driver& Driver::get() {
  static const Driver driver;
  return driver;
}

Driver::Driver() { check(cuInit(0), "start the CUDA driver"); }

void* Driver::load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail("this host has no CUDA driver (", static_cast<const char*>(dlerror()),
         "); install NVIDIA's driver, or run on a host with a GPU");
  }
  return library;
}

void* Driver::find_symbol(const char* name) const {
  void* symbol = dlsym(library_, name);
  if (symbol == nullptr)
    fail("the CUDA driver lacks ", name, "; install one for CUDA 11.7 or later");
  return symbol;
}

std::string Driver::explain(CUresult result) const {
  const char* text = nullptr;
  cuGetErrorString(result, &text);
  const char* cure = "";
  if (result == CUDA_ERROR_NO_DEVICE) cure = "; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  if (result == CUDA_ERROR_OUT_OF_MEMORY) cure = "; allocate less, or run fewer PEs on each GPU";
  return concat(text == nullptr ? "unknown error" : text, " (CUDA error ", static_cast<int>(result),
                ")", cure);
}

}  // namespace transom::cuda
