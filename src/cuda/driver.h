// The CUDA driver. It is loaded at run time, so one build serves hosts with and without it.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>

#include "base/error.h"

// cuda.h renames many calls to their current version, as in cuMemHostRegister_v2. The member, the
// symbol that is looked up and every use all go through that macro.
#define TRANSOM_QUOTE(text) #text
#define TRANSOM_DRIVER_CALL(name) \
  decltype(&::name) name = find<decltype(&::name)>(TRANSOM_QUOTE(name))

namespace transom::cuda {

class Driver {
 public:
  // Loads and initializes the driver, once per process. Throws with the reason if that fails.
  static const Driver& get();

  // Throws "cannot <what>: <the driver's words>" unless `result` is success.
  template <class... Parts>
  void check(CUresult result, const Parts&... what) const {
    if (result != CUDA_SUCCESS) fail("cannot ", what..., ": ", explain(result));
  }

 private:
  Driver();

  static void* load();
  void* find_symbol(const char* name) const;
  std::string explain(CUresult result) const;

  template <class Function>
  Function* find_newer(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(find_symbol(name));
  }

  void* library_ = load();

 public:
  TRANSOM_DRIVER_CALL(cuInit);
  TRANSOM_DRIVER_CALL(cuGetErrorString);
  TRANSOM_DRIVER_CALL(cuDriverGetVersion);
  TRANSOM_DRIVER_CALL(cuDeviceGetCount);
  TRANSOM_DRIVER_CALL(cuDeviceGet);
  TRANSOM_DRIVER_CALL(cuDeviceGetName);
  TRANSOM_DRIVER_CALL(cuDeviceGetPCIBusId);
  TRANSOM_DRIVER_CALL(cuDeviceGetAttribute);
  TRANSOM_DRIVER_CALL(cuDeviceTotalMem);
  TRANSOM_DRIVER_CALL(cuDevicePrimaryCtxRetain);
  TRANSOM_DRIVER_CALL(cuDevicePrimaryCtxGetState);
  TRANSOM_DRIVER_CALL(cuThreadExchangeStreamCaptureMode);
  TRANSOM_DRIVER_CALL(cuCtxGetFlags);
  TRANSOM_DRIVER_CALL(cuCtxGetCurrent);
  TRANSOM_DRIVER_CALL(cuCtxSetCurrent);
  TRANSOM_DRIVER_CALL(cuCtxGetDevice);
  TRANSOM_DRIVER_CALL(cuCtxPushCurrent);
  TRANSOM_DRIVER_CALL(cuCtxPopCurrent);
  TRANSOM_DRIVER_CALL(cuStreamCreate);
  TRANSOM_DRIVER_CALL(cuStreamDestroy);
  TRANSOM_DRIVER_CALL(cuStreamSynchronize);
  TRANSOM_DRIVER_CALL(cuStreamQuery);
  TRANSOM_DRIVER_CALL(cuStreamIsCapturing);
  TRANSOM_DRIVER_CALL(cuMemcpyAsync);
  TRANSOM_DRIVER_CALL(cuMemcpy2DAsync);
  TRANSOM_DRIVER_CALL(cuMemHostRegister);
  TRANSOM_DRIVER_CALL(cuMemHostUnregister);
  TRANSOM_DRIVER_CALL(cuPointerGetAttributes);
  TRANSOM_DRIVER_CALL(cuPointerSetAttribute);
  TRANSOM_DRIVER_CALL(cuMemGetAllocationGranularity);
  TRANSOM_DRIVER_CALL(cuMemAddressReserve);
  TRANSOM_DRIVER_CALL(cuMemAddressFree);
  TRANSOM_DRIVER_CALL(cuMemCreate);
  TRANSOM_DRIVER_CALL(cuMemRelease);
  TRANSOM_DRIVER_CALL(cuMemMap);
  TRANSOM_DRIVER_CALL(cuMemUnmap);
  TRANSOM_DRIVER_CALL(cuMemSetAccess);
  TRANSOM_DRIVER_CALL(cuMemExportToShareableHandle);
  TRANSOM_DRIVER_CALL(cuMemImportFromShareableHandle);
  TRANSOM_DRIVER_CALL(cuMemGetHandleForAddressRange);
  TRANSOM_DRIVER_CALL(cuMemAlloc);
  TRANSOM_DRIVER_CALL(cuMemFree);
  TRANSOM_DRIVER_CALL(cuIpcGetMemHandle);
  TRANSOM_DRIVER_CALL(cuIpcOpenMemHandle);
  TRANSOM_DRIVER_CALL(cuIpcCloseMemHandle);
  TRANSOM_DRIVER_CALL(cuModuleLoadData);
  TRANSOM_DRIVER_CALL(cuModuleGetFunction);
  TRANSOM_DRIVER_CALL(cuModuleUnload);
  TRANSOM_DRIVER_CALL(cuLaunchKernel);
  TRANSOM_DRIVER_CALL(cuFlushGPUDirectRDMAWrites);

  // Null before CUDA 12.0 and 12.1.
  CUresult (*get_context_id)(CUcontext, unsigned long long*) =
      find_newer<CUresult(CUcontext, unsigned long long*)>("cuCtxGetId");
  CUresult (*set_context_flags)(unsigned) = find_newer<CUresult(unsigned)>("cuCtxSetFlags");
};

inline CUdeviceptr device_pointer(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace transom::cuda
