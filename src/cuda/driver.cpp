#include "cuda/driver.h"

#include <link.h>

#include <atomic>

#include "cuda/gpu.h"
#include "memory/program.h"

namespace transom {
namespace {

constexpr const char* driver_file = "libcuda.so.1";

uint64_t count_loaded_files() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

// The end of the loader's list, which stays loaded from now on. Null for a program that unloads
// libraries, since that could tell.
const link_map* keep_last_file() {
  static std::atomic<bool> program_unloads = false;
  if (program_unloads || find_import({"dlclose"})) {
    program_unloads = true;
    return nullptr;
  }
  std::string name;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<std::string*>(result) = info->dlpi_name;
        return 0;
      },
      &name);
  link_map* file = nullptr;
  if (void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&file));
  }
  return file;
}

// Returns null unless the driver is loaded. Transfers call this, so it searches only after a
// library has been added, and if it can it learns of that without the loader's lock.
decltype(&cuCtxGetCurrent) find_loaded_driver() {
  static std::atomic<decltype(&cuCtxGetCurrent)> get_current;
  static std::atomic<const link_map*> last_searched;
  static std::atomic<uint64_t> count_searched;
  const link_map* last = last_searched;
  if (get_current != nullptr ||
      (last != nullptr && __atomic_load_n(&last->l_next, __ATOMIC_RELAXED) == nullptr)) {
    return get_current;
  }
  const uint64_t count = count_loaded_files();
  if (count == count_searched) return get_current;
  last = keep_last_file();
  if (void* library = dlopen(driver_file, RTLD_LAZY | RTLD_NOLOAD)) {
    get_current = reinterpret_cast<decltype(&cuCtxGetCurrent)>(dlsym(library, "cuCtxGetCurrent"));
  }
  last_searched = last;
  count_searched = count;
  return get_current;
}

}  // namespace

// With RTLD_NOLOAD a file that is there but not loaded gives neither a handle nor an error.
bool is_driver_installed() {
  return dlopen(driver_file, RTLD_LAZY | RTLD_NOLOAD) != nullptr || dlerror() == nullptr;
}

bool is_driver_running() {
  const auto get_current = find_loaded_driver();
  CUcontext unused = nullptr;
  return get_current != nullptr && get_current(&unused) == CUDA_SUCCESS;
}

}  // namespace transom

namespace transom::cuda {

// The driver has threads and exit handlers of its own, so it is never unloaded.
const Driver& Driver::get() {
  static const Driver driver;
  return driver;
}

Driver::Driver() { check(cuInit(0), "start the CUDA driver"); }

void* Driver::load() {
  void* library = dlopen(driver_file, RTLD_NOW | RTLD_LOCAL);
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
  if (result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND) {
    cure = "; install the driver's libnvidia-ptxjitcompiler";
  }
  return concat(text == nullptr ? "unknown error" : text, " (CUDA error ", static_cast<int>(result),
                ")", cure);
}

}  // namespace transom::cuda
