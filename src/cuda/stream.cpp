#include "cuda/stream.h"

namespace transom::cuda {

// A blocking stream would queue behind the program's kernels, which may be waiting for our copy.
StreamHandle::StreamHandle(const OpenDevice& device) : device_(device) {
  const Current current(device_);
  const Driver& driver = device.driver();
  driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a CUDA stream");
}

StreamHandle::~StreamHandle() {
  if (const Current current{device_, std::nothrow}) device_.driver().cuStreamDestroy(stream_);
}

// The flag is set first, so that another thread's copy in the meantime clears it.
void StreamHandle::drain() {
  const Current current(device_, std::nothrow);
  if (!current) return;
  is_drained_ = true;
  if (device_.driver().cuStreamSynchronize(stream_) != CUDA_SUCCESS) is_drained_ = false;
}

Stream::Stream(std::shared_ptr<StreamHandle> handle, Counters& counters)
    : handle_(std::move(handle)), counters_(counters) {}

Stream::~Stream() {
  FirstError().attempt([this] { wait(); });
}

void Stream::copy(void* to, const void* from, size_t size) {
  const Current current(device_);
  issue(to, from, size);
}

void Stream::copy_and_wait(void* to, const void* from, size_t size) {
  const Current current(device_);
  issue(to, from, size);
  complete();
}

void Stream::issue(void* to, const void* from, size_t size) {
  const CUresult result =
      driver_.cuMemcpyAsync(device_pointer(to), device_pointer(from), size, stream_);
  count_copy();
  driver_.check(result, "copy ", Bytes{size}, " of GPU memory");
  counters_.add(Counter::gpu_bytes, size);
}

void Stream::copy_blocks(void* to, const void* from, const Blocks& blocks) {
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  rows.srcDevice = device_pointer(from);
  rows.srcPitch = blocks.from_stride;
  rows.dstDevice = device_pointer(to);
  rows.dstPitch = blocks.to_stride;
  rows.WidthInBytes = blocks.size;
  rows.Height = blocks.count;
  const Current current(device_);
  if (driver_.cuMemcpy2DAsync(&rows, stream_) == CUDA_SUCCESS) {
    count_copy();
    return counters_.add(Counter::gpu_bytes, blocks.size * blocks.count);
  }
  // The driver may refuse a pitch that it did not choose. Any other error recurs in copy().
  for (size_t i = 0; i < blocks.count; ++i) {
    copy(static_cast<std::byte*>(to) + i * blocks.to_stride,
         static_cast<const std::byte*>(from) + i * blocks.from_stride, blocks.size);
  }
}

void Stream::count_copy() {
  handle_->note_copy();
  ++issued_;
}

void Stream::wait() {
  if (completed_ == issued_ || (handle_->is_drained() && !device_.is_open())) return;
  const Current current(device_);
  complete();
}

void Stream::complete() {
  const uint64_t issued = issued_;
  const CUresult result = driver_.cuStreamSynchronize(stream_);
  completed_ = issued;
  driver_.check(result, "complete a copy of GPU memory");
}

}  // namespace transom::cuda
