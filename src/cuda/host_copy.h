// Lets the CPU use a call's local array, which may be GPU memory. Host memory is used in place.
#pragma once

#include <vector>

#include "cuda/gpu_memory.h"

namespace transom {

// For an array that the call reads.
class HostCopy : Immovable {
 public:
  HostCopy(const GpuMemory& gpus, const void* array, size_t size) : data_(array) {
    if (array == nullptr || !gpus.holds(array)) [[likely]] {
      return;
    }
    copy_.resize(size);
    gpus.copy(copy_.data(), array, size);
    data_ = copy_.data();
  }

  const void* data() const { return data_; }

 private:
  const void* data_;
  std::vector<std::byte> copy_;
};

// For an array that it writes. `fill` takes room for `most` elements, and returns how many it
// wrote.
template <class Element, class Fill>
size_t fill_local_array(const GpuMemory& gpus, Element* array, size_t most, Fill&& fill) {
  if (!gpus.holds(array)) [[likely]] {
    return fill(array);
  }
  std::vector<Element> room(most);
  const size_t count = fill(room.data());
  gpus.copy(array, room.data(), count * sizeof(Element));
  return count;
}

}  // namespace transom
