#include "cuda/range.h"

#include <fcntl.h>

#include "memory/memory_file.h"

namespace transom::cuda {
namespace {

constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// A mapping keeps the memory alive, so the handle is needed only until the memory is mapped.
struct Handle : Immovable {
  explicit Handle(const Driver& driver) : driver(driver) {}
  ~Handle() {
    if (valid) driver.cuMemRelease(value);
  }

  const Driver& driver;
  CUmemGenericAllocationHandle value = 0;
  bool valid = false;
};

}  // namespace

Range::Range(const OpenDevice& device, size_t capacity)
    : device_(device), driver_(device.driver()), capacity_(capacity) {
  if (device.attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0) {
    fail(device.name(), " lacks virtual memory management; use a newer GPU or driver");
  }
  const Current current(device_);
  const CUmemAllocationProp wish = properties();
  size_t unit = 0;
  driver_.check(
      driver_.cuMemGetAllocationGranularity(&unit, &wish, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
      "learn the page size of ", device.name());
  if (unit == 0 || huge_page_size % unit != 0) {
    fail(device.name(), " has pages of ", Bytes{unit}, ", and the heap grows by ",
         Bytes{huge_page_size});
  }
  driver_.check(driver_.cuMemAddressReserve(&base_, capacity, huge_page_size, 0, 0), "reserve ",
                Bytes{capacity}, " of GPU addresses");
}

Range::~Range() {
  while (!pieces_.empty()) release(pieces_.begin()->first);
  if (const Current current{device_, std::nothrow}) driver_.cuMemAddressFree(base_, capacity_);
}

std::byte* Range::base() const {
  return reinterpret_cast<std::byte*>(base_);  // NOLINT(performance-no-int-to-ptr)
}

CUmemAllocationProp Range::properties() const {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device_.number();
  if (device_.shares_memory()) properties.requestedHandleTypes = by_descriptor;
  properties.allocFlags.gpuDirectRDMACapable =
      device_.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0 ? 1 : 0;
  return properties;
}

Descriptor Range::commit(Interval piece) {
  const Current current(device_);
  const CUmemAllocationProp wish = properties();
  Handle memory(driver_);
  driver_.check(driver_.cuMemCreate(&memory.value, piece.size(), &wish, 0), "have ",
                Bytes{piece.size()}, " more on ", device_.name());
  memory.valid = true;
  map(piece, memory.value);
  int descriptor = -1;
  if (!device_.shares_memory() ||
      driver_.cuMemExportToShareableHandle(&descriptor, memory.value, by_descriptor, 0) !=
          CUDA_SUCCESS) {
    return {};
  }
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return Descriptor(descriptor);
}

void Range::attach(Interval piece, const Descriptor& memory) {
  const Current current(device_);
  Handle handle(driver_);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the descriptor as a pointer
  void* shared = reinterpret_cast<void*>(static_cast<uintptr_t>(memory.get()));
  driver_.check(driver_.cuMemImportFromShareableHandle(&handle.value, shared, by_descriptor),
                "import GPU memory");
  handle.valid = true;
  map(piece, handle.value);
}

void Range::map(Interval piece, CUmemGenericAllocationHandle memory) {
  driver_.check(driver_.cuMemMap(base_ + piece.begin, piece.size(), 0, memory, 0),
                "map GPU memory");
  pieces_.emplace(piece.begin, piece.size());
  const CUmemAccessDesc access{properties().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const CUresult result = driver_.cuMemSetAccess(base_ + piece.begin, piece.size(), &access, 1);
  if (result != CUDA_SUCCESS) release(piece.begin);
  driver_.check(result, "open GPU memory to ", device_.name());
}

void Range::release(size_t offset) noexcept {
  const auto piece = pieces_.extract(offset);
  if (!piece) return;
  if (const Current current{device_, std::nothrow})
    driver_.cuMemUnmap(base_ + offset, piece.mapped());
}

}  // namespace transom::cuda
