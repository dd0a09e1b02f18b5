// Has the GPU compute this member's slice of a reduction or a scan. The kernel reads and writes the
// GPU heaps that are mapped here in place, and the others go through scratch memory on the GPU.
#pragma once

#include "collective/collective.h"

namespace transom {

// Call these between two syncs. They return false, with nothing done, if the CPU must do the work.
Async<bool> reduce_slice_on_gpu(Group& group, Address dest, Address source, size_t size,
                                Operation operation);
Async<bool> scan_slice_on_gpu(Group& group, Address dest, Address source, size_t size,
                              Element element, ScanKind kind);

}  // namespace transom
