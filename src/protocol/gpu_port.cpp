#include "protocol/gpu_port.h"

#include <algorithm>

namespace transom {

GpuPort::GpuPort(Gpu& gpu, std::span<std::byte> staging)
    : shuttle_(gpu, max_gpu_get),
      staging_(staging.empty() ? nullptr : gpu.pin(staging)),
      stream_(gpu.open_stream()) {}

template <class Work>
void GpuPort::counting_failure(Work&& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    ++failures_;
  }
}

void GpuPort::write(std::byte* to, std::span<const std::byte> bytes) noexcept {
  if (filled_ > launched_ && to != to_ + (filled_ - launched_)) launch();
  while (!bytes.empty()) {
    if (filled_ == launched_) to_ = to;
    const size_t count = std::min(bytes.size(), shuttle_.size() - filled_);
    std::copy_n(bytes.data(), count, &shuttle_.front()[filled_]);
    filled_ += count;
    to += count;
    bytes = bytes.subspan(count);
    if (filled_ < shuttle_.size()) return;
    // The other buffer is free after this wait, and fills while this one's last run is copied.
    counting_failure([&] { stream_->wait(); });
    launch();
    shuttle_.turn();
    filled_ = launched_ = 0;
  }
}

void GpuPort::launch() noexcept {
  if (filled_ == launched_) return;
  counting_failure([&] { stream_->copy(to_, &shuttle_.front()[launched_], filled_ - launched_); });
  launched_ = filled_;
}

void GpuPort::settle() noexcept {
  launch();
  counting_failure([&] { stream_->wait(); });
  filled_ = launched_ = 0;
}

std::span<const std::byte> GpuPort::read(std::span<const std::byte> from) noexcept {
  return shuttle_.front().first(copy(shuttle_.front().data(), from) ? from.size() : 0);
}

bool GpuPort::copy(std::byte* to, std::span<const std::byte> from) noexcept {
  settle();
  const uint64_t before = failures_;
  counting_failure([&] { stream_->copy(to, from.data(), from.size()); });
  settle();
  return failures_ == before;
}

}  // namespace transom
