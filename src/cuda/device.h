// One GPU as the driver describes it, and the choice of a GPU for this PE.
#pragma once

#include <sched.h>

#include <new>
#include <span>
#include <string>
#include <vector>

#include "base/owned.h"
#include "cuda/driver.h"
#include "cuda/gpu.h"

namespace transom::cuda {

class Device {
 public:
  Device(const Driver& driver, CUdevice number) : driver_(&driver), number_(number) {}

  const Driver& driver() const { return *driver_; }
  CUdevice number() const { return number_; }

  // Returns 0 for an attribute that the driver does not know.
  int attribute(CUdevice_attribute which) const;
  size_t memory_size() const;
  std::string bus_id() const;

  // "GPU 0 (NVIDIA H100)"
  std::string name() const;
  std::string describe() const;

  // Whether its primary context is active in this process.
  bool has_context() const;
  bool shares_memory() const;
  bool orders_nic_writes(FlushScope scope) const;
  bool flushes_nic_writes() const;

 private:
  const Driver* driver_;
  CUdevice number_;
};

// Throws if the host has no GPU.
std::vector<Device> all_devices(const Driver& driver);

// The device of the thread's current context, or the one that another thread has opened; or
// else the nearest of those with the fewest PEs.
Device choose_device(const Driver& driver, std::span<const cpu_set_t> earlier_cpus);

// Holds a device's primary context, which CUDA's runtime API uses too. The context is never
// released, because that could destroy it while the program still uses it.
class OpenDevice : public Device {
 public:
  explicit OpenDevice(const Device& device);

  CUcontext context() const { return context_; }

  // False after cudaDeviceReset, and once the driver has ended. All handles of the context are then
  // invalid, and must not even be destroyed.
  bool is_open() const;

 private:
  CUcontext context_ = nullptr;
  unsigned long long id_ = 0;
};

// Makes the device current on this thread for a scope. The calls in that scope leave alone any
// graph that the program is capturing.
class Current : Immovable {
 public:
  // Throws if the device is not open.
  explicit Current(const OpenDevice& device);
  // For clean-ups, which must check the result.
  Current(const OpenDevice& device, std::nothrow_t /*unused*/);
  // For a context of the program, or null. The result must be checked.
  Current(const Driver& driver, CUcontext context);
  ~Current();

  explicit operator bool() const { return pushed_; }

 private:
  const Driver& driver_;
  bool pushed_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace transom::cuda
