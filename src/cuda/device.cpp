#include "cuda/device.h"

#include <algorithm>
#include <array>

#include "topology/topology.h"

namespace transom::cuda {

int Device::attribute(CUdevice_attribute which) const {
  int value = 0;
  return driver_->cuDeviceGetAttribute(&value, which, number_) == CUDA_SUCCESS ? value : 0;
}

size_t Device::memory_size() const {
  size_t size = 0;
  driver_->check(driver_->cuDeviceTotalMem(&size, number_), "learn the size of GPU ", number_);
  return size;
}

std::string Device::bus_id() const {
  std::array<char, 32> text{};
  driver_->cuDeviceGetPCIBusId(text.data(), text.size() - 1, number_);
  return text.data();
}

std::string Device::name() const {
  std::array<char, 128> model{};
  driver_->cuDeviceGetName(model.data(), model.size() - 1, number_);
  return concat("GPU ", number_, " (", model.data(), ")");
}

bool Device::has_context() const {
  unsigned flags = 0;
  int active = 0;
  return driver_->cuDevicePrimaryCtxGetState(number_, &flags, &active) == CUDA_SUCCESS &&
         active != 0;
}

bool Device::shares_memory() const {
  return attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0;
}

bool Device::orders_nic_writes(FlushScope scope) const {
  return attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
         (scope == FlushScope::own_gpu ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER
                                       : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_ALL_DEVICES);
}

bool Device::flushes_nic_writes() const {
  return (attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
          CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0;
}

std::string Device::describe() const {
  const bool heap = attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) != 0;
  return concat(name(), " at ", bus_id(), ": ", Bytes{memory_size()},
                "; symmetric heap: ", heap ? "yes" : "no, it lacks virtual memory management",
                "; CUDA IPC: ", shares_memory() ? "yes" : "no, it exports no descriptors");
}

std::vector<Device> all_devices(const Driver& driver) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) driver.check(CUDA_ERROR_NO_DEVICE, "find a GPU");
  std::vector<Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice number = 0;
    driver.check(driver.cuDeviceGet(&number, ordinal), "open GPU ", ordinal);
    devices.emplace_back(driver, number);
  }
  return devices;
}

Device choose_device(const Driver& driver, std::span<const cpu_set_t> earlier_cpus) {
  CUdevice current = 0;
  if (driver.cuCtxGetDevice(&current) == CUDA_SUCCESS) return {driver, current};
  const std::vector<Device> devices = all_devices(driver);
  if (devices.size() == 1) return devices.front();
  const auto is_active = [&](const Device& device) { return device.has_context(); };
  if (std::ranges::count_if(devices, is_active) == 1)
    return *std::ranges::find_if(devices, is_active);
  const Topology topology;
  std::vector<unsigned> takers(devices.size());
  const auto take = [&](const cpu_set_t& cpus) {
    std::vector<std::pair<unsigned, unsigned>> costs;
    for (size_t i = 0; i < devices.size(); ++i) {
      costs.emplace_back(takers[i], topology.distance_to_pci(devices[i].bus_id(), cpus));
    }
    const auto best =
        static_cast<size_t>(std::min_element(costs.begin(), costs.end()) - costs.begin());
    ++takers[best];
    return devices[best];
  };
  // Each PE repeats the choices of the host's earlier PEs, so no exchange is needed.
  for (const cpu_set_t& cpus : earlier_cpus) take(cpus);
  return take(allowed_cpus());
}

OpenDevice::OpenDevice(const Device& device) : Device(device) {
  driver().check(driver().cuDevicePrimaryCtxRetain(&context_, number()), "open ", name());
  if (driver().get_context_id != nullptr) driver().get_context_id(context_, &id_);
}

// A context that is reset has no id. If it is used again it keeps its handle, but gets a new id.
bool OpenDevice::is_open() const {
  if (driver().get_context_id == nullptr) return has_context();
  unsigned long long id = 0;
  return driver().get_context_id(context_, &id) == CUDA_SUCCESS && id == id_;
}

Current::Current(const Driver& driver, CUcontext context)
    : driver_(driver),
      pushed_(context != nullptr && driver_.cuCtxPushCurrent(context) == CUDA_SUCCESS) {
  if (pushed_) driver_.cuThreadExchangeStreamCaptureMode(&other_mode_);
}

Current::Current(const OpenDevice& device, std::nothrow_t /*unused*/)
    : Current(device.driver(), device.is_open() ? device.context() : nullptr) {}

Current::Current(const OpenDevice& device) : Current(device, std::nothrow) {
  if (pushed_) return;
  fail("the CUDA context of GPU ", device.number(),
       " has ended; call cudaDeviceReset only when no PE uses this one's GPU memory any more, and "
       "shmem_finalize before main returns");
}

Current::~Current() {
  if (!pushed_) return;
  driver_.cuThreadExchangeStreamCaptureMode(&other_mode_);
  CUcontext ours = nullptr;
  driver_.cuCtxPopCurrent(&ours);
}

}  // namespace transom::cuda
