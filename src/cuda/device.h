// One GPU as the driver describes it, and the choice of a GPU for this PE.
#pragma once

#include <sched.h>

#include <span>
#include <string>
#include <vector>

#include "base/owned.h"
#include "cuda/driver.h"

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

  bool shares_memory() const;
  bool orders_nic_writes() const;
  bool flushes_nic_writes() const;

 private:
  const Driver* driver_;
  CUdevice number_;
};

// Throws if the host has no GPU.
std::vector<Device> all_devices(const Driver& driver);

// The device of the thread's current context, or else the nearest one with the fewest PEs.
Device choose_device(const Driver& driver, std::span<const cpu_set_t> earlier_cpus);

// Holds a device's primary context, which CUDA's runtime API uses too. The context is never
// released, because that could destroy it while the program still uses it.
class OpenDevice : public Device {
 public:
  explicit OpenDevice(const Device& device);

  CUcontext context() const { return context_; }

 private:
  CUcontext context_ = nullptr;
};

// Makes the device current on this thread for a scope. On failure, later driver calls report it.
class Current : Immovable {
 public:
  explicit Current(const OpenDevice& device)
      : driver_(device.driver()),
        pushed_(driver_.cuCtxPushCurrent(device.context()) == CUDA_SUCCESS) {}

  ~Current() {
    CUcontext ours = nullptr;
    if (pushed_) driver_.cuCtxPopCurrent(&ours);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

}  // namespace transom::cuda
