#include "cuda/ipc_block.h"

#include <bit>

namespace transom::cuda {

IpcBlock::IpcBlock(const OpenDevice& device, size_t size)
    : device_(device), release_(driver_.cuMemFree) {
  const Current current(device_);
  driver_.check(driver_.cuMemAlloc(&address_, size), "have ", Bytes{size}, " on ", device.name());
}

IpcBlock::IpcBlock(const OpenDevice& device, const Handle& handle)
    : device_(device), release_(driver_.cuIpcCloseMemHandle) {
  const Current current(device_);
  driver_.check(driver_.cuIpcOpenMemHandle(&address_, std::bit_cast<CUipcMemHandle>(handle),
                                           CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                "open a CUDA IPC handle");
}

IpcBlock::~IpcBlock() {
  const Current current(device_, std::nothrow);
  if (current && release_ != nullptr) release_(address_);
}

std::byte* IpcBlock::data() const {
  return reinterpret_cast<std::byte*>(address_);  // NOLINT(performance-no-int-to-ptr)
}

IpcBuffer::Handle IpcBlock::handle() const {
  const Current current(device_);
  CUipcMemHandle handle{};
  driver_.check(driver_.cuIpcGetMemHandle(&handle, address_), "make a CUDA IPC handle");
  return std::bit_cast<Handle>(handle);
}

}  // namespace transom::cuda
