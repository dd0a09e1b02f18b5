#include "rma/gpu_resources.h"

#include "registration/buffers.h"

namespace transom {

GpuResources::~GpuResources() {
  for (size_t i = 0; i < bounce_buffers_.size(); ++i) {
    registry_.remove(bounce_buffers_[i].both().data());
  }
  if (kernels_) registry_.remove(scratch_[0]->base());
}

void GpuResources::open() {
  // So many threads can stage transfers at once.
  constexpr size_t bounce_count = 4;
  const std::lock_guard lock(opening_);
  if (is_open_) return;
  Gpu& gpu = memory_.gpu();
  gpu.open_stream();
  while (bounce_buffers_.size() < bounce_count) {
    buffers_.add_if_possible(bounce_buffers_.add(gpu, bounce_size).both());
  }
  if (on_opened_) on_opened_();
  is_open_ = true;
  pin_host_heaps();
}

void GpuResources::pin_host_heaps() {
  if (is_open_) memory_.host_windows().pin(memory_.gpu());
}

void GpuResources::prepare_reductions() {
  if (kernels_) return;
  std::unique_ptr<GpuRange> range = memory_.gpu().reserve(scratch_size);
  range->commit({0, scratch_size});
  kernels_ = memory_.gpu().load_kernels();
  buffers_.add_if_possible({scratch_.add(std::move(range))->base(), scratch_size});
}

}  // namespace transom
