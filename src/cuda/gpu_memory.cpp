#include "cuda/gpu_memory.h"

#include "base/error.h"
#include "memory/executable.h"
#include "memory/host_ranges.h"
#include "memory/memory_file.h"
#include "memory/program.h"

namespace transom {
namespace {

// CUDA's static runtime, and interpreters, load the driver with dlopen when they first need it.
// A program with a sanitizer linked in has a dlopen of its own, and so imports none.
bool may_start_driver() {
  const auto leads_to_driver = [](std::string_view function) {
    return function == "dlopen" || function.starts_with("cuda") || function.starts_with("__cuda") ||
           (function.size() > 2 && function.starts_with("cu") && std::isupper(function[2]) != 0);
  };
  return is_driver_installed() && (find_import(leads_to_driver) || Executable().defines("dlopen"));
}

}  // namespace

GpuMemory::GpuMemory(const HostMap& host_map, std::span<const cpu_set_t> earlier_cpus,
                     SymmetricMemory& memory, const Settings& settings, Counters& counters,
                     Warn warn)
    : host_map_(host_map),
      earlier_cpus_(earlier_cpus),
      memory_(memory),
      settings_(settings),
      counters_(counters),
      warn_(std::move(warn)),
      may_be_used_(settings.cuda.value_or(true) && may_start_driver()),
      windows_(memory, settings.cuda_pin_limit) {}

void GpuMemory::opt_in() const {
  const std::lock_guard lock(opening_);
  if (in_use()) return;
  if (!settings_.cuda.value_or(true)) fail("TRANSOM_CUDA is off; unset it to use GPU memory");
  const StandardStreamsHeld held;
  gpu_ = open_gpu(earlier_cpus_, counters_, warn_);
  may_be_used_ = true;
  in_use_.store(true, std::memory_order_release);
}

bool GpuMemory::ask_about(const void* pointer) const {
  const std::optional<Address> address = memory_.locate(pointer);
  if (address) return address->segment == SegmentId::gpu;
  if (find_in_host_ranges(pointer)) return false;
  if (!in_use()) {
    if (!is_driver_running()) return false;
    // MPI may have started a driver that is too old for Transom, and host memory needs none.
    if (driver_is_useless_ && !cpu_would_fault(pointer)) return false;
    try {
      opt_in();
    } catch (const Error&) {
      driver_is_useless_ = true;
      if (cpu_would_fault(pointer)) throw;
      return false;
    }
  }
  return gpu_->holds(pointer);
}

void GpuMemory::copy(void* to, const void* from, size_t size) const {
  if (size == 0) return;
  gpu_->open_stream()->copy_and_wait(to, from, size);
}

size_t GpuMemory::open_heap() {
  opt_in();
  if (heap_) return capacity_;
  gpu_->become_default();
  capacity_ = gpu_->memory_size() / huge_page_size * huge_page_size;
  bases_ = std::vector<std::atomic<std::byte*>>(host_map_.pes());
  gpu_->await_copies_to_ranges();
  heap_ = gpu_->reserve(capacity_);
  has_heap_ = true;
  bases_[host_map_.pe()] = heap_->base();
  memory_[SegmentId::gpu].place(heap_->base());
  return capacity_;
}

void GpuMemory::commit(Interval piece) {
  Descriptor memory = heap_->commit(piece);
  const std::lock_guard lock(mutex_);
  latest_piece_ = std::move(memory);
}

void GpuMemory::release(Interval piece) noexcept {
  heap_->release(piece.begin);
  for (const auto& [pe, range] : neighbours_) {
    if (range) range->release(piece.begin);
  }
  const std::lock_guard lock(mutex_);
  latest_piece_ = {};  // an open descriptor would keep the memory
}

std::vector<int> GpuMemory::latest_piece() const {
  const std::lock_guard lock(mutex_);
  return latest_piece_ ? std::vector{latest_piece_.get()} : std::vector<int>{};
}

void GpuMemory::attach(int pe, Interval piece, const std::vector<Descriptor>& memory) {
  try {
    if (memory.empty()) fail("its GPU exports no memory");
    std::unique_ptr<GpuRange>& range = neighbours_[pe];
    if (!range) range = gpu_->reserve(capacity_);
    range->attach(piece, memory.front());
    bases_[pe].store(range->base(), std::memory_order_relaxed);
  } catch (const Error&) {
    // The neighbour's earlier pieces stay mapped, since shmem_ptr may have returned them.
    bases_[pe].store(nullptr, std::memory_order_relaxed);
    out_of_reach_.insert(pe);
    throw;
  }
}

std::byte* GpuMemory::view(Address address, int pe) const {
  if (address.segment != SegmentId::gpu) return memory_.mapped(address, pe);
  std::byte* base = bases_[pe].load(std::memory_order_relaxed);
  return base == nullptr ? nullptr : base + address.offset;
}

}  // namespace transom
