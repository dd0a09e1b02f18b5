#include "rma/gpu_resources.h"

#include "registration/buffers.h"

namespace transom {
namespace {

// The wait has a limit, since that thread's call may be blocked behind a kernel that never ends.
void wait_for_pinner_while(const std::function<bool()>& is_busy) {
  using namespace std::chrono_literals;
  for (const auto end = Clock::now() + 1s; is_busy() && Clock::now() < end;) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

GpuResources::~GpuResources() {
  is_stopped_ = true;
  pinner_.reset();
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
  memory_.gpu().open_stream();
  if (!pinner_) pinner_.emplace("transom-pinner");
  while (bounce_buffers_.size() < bounce_count) {
    buffers_.add_if_possible(bounce_buffers_.add(bounce_size).both(), false);
  }
  if (on_opened_) on_opened_();
  is_open_ = true;
}

// Every PE then has the handler at the same place among the program's own, even one whose GPU a
// transfer has opened before.
void GpuResources::open_for_heap() {
  if (is_open_ && on_opened_) on_opened_();
  open();
}

void GpuResources::pin_soon() {
  const HostWindows& windows = memory_.host_windows();
  if (!is_open_ || (buffers_are_pinned_ && !windows.has_gaps() && !windows.has_closed())) return;
  if (is_pin_posted_.exchange(true)) return;
  pinner_->post([this] {
    is_pin_posted_ = false;
    is_pinning_ = true;
    FirstError().attempt([this] { pin(); });
    is_pinning_ = false;
  });
}

void GpuResources::pin_now() {
  if (!is_open_) return;
  is_awaited_ = true;
  pin_soon();
  pinner_->drain();
  is_awaited_ = false;
}

void GpuResources::await_unpinning() {
  pin_soon();
  wait_for_pinner_while([this] { return memory_.host_windows().has_closed(); });
}

void GpuResources::stop_pinning() {
  is_stopped_ = true;
  wait_for_pinner_while([this] { return is_pinning_.load(); });
}

void GpuResources::pin() {
  using namespace std::chrono_literals;
  // While a loop allocates and frees, pinning would only compete with it for the page tables.
  constexpr auto calm_time = 50ms;
  HostWindows& windows = memory_.host_windows();
  for (size_t i = 0; !buffers_are_pinned_ && !is_stopped_ && i < bounce_buffers_.size(); ++i) {
    bounce_buffers_[i].pin(memory_.gpu());
  }
  buffers_are_pinned_ = true;
  while (!is_stopped_) {
    windows.unpin_closed();
    if (!is_awaited_ && Clock::now() < windows.last_removal() + calm_time) {
      std::this_thread::sleep_for(2ms);
    } else if (!windows.pin_next(memory_.gpu())) {
      return;
    }
  }
}

void GpuResources::prepare_reductions() {
  if (kernels_) return;
  std::unique_ptr<GpuRange> range = memory_.gpu().reserve(scratch_size);
  range->commit({0, scratch_size});
  kernels_ = memory_.gpu().load_kernels();
  scratch_start_ = range->base();
  buffers_.add_if_possible({scratch_.add(std::move(range))->base(), scratch_size}, true);
}

bool GpuResources::is_own_gpu_memory(const void* pointer, const SymmetricMemory& symmetric) const {
  const std::optional<Address> address = symmetric.locate(pointer);
  if (address) return address->segment == SegmentId::gpu;
  const std::byte* scratch = scratch_start_;
  return scratch != nullptr && overlap(pointer, 1, scratch, scratch_size);
}

}  // namespace transom
