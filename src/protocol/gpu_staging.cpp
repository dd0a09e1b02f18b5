#include "protocol/gpu_staging.h"

#include <algorithm>

namespace transom {

GpuStaging::GpuStaging(Gpu& gpu, std::span<std::byte> staging, ProgressEngine& engine)
    : bounce_(max_gpu_get),
      pinned_slots_(staging.empty() ? nullptr : gpu.try_to_pin(staging)),
      stream_(gpu.open_stream()),
      engine_(engine) {
  bounce_.pin(gpu);
}

void GpuStaging::post(int pe, std::function<void()> work, std::function<void()> then) {
  copier_.post([this] { run_first_job(); });
  jobs_.push_back({pe, std::move(work), std::move(then)});
}

void GpuStaging::run_first_job() {
  std::unique_lock lock(engine_);
  if (jobs_.empty()) return;
  Job& job = jobs_.front();
  job.has_begun = true;
  lock.unlock();
  job.work();
  lock.lock();
  const std::function<void()> then = std::move(job.then);
  jobs_.pop_front();
  then();
  engine_.request_poll_now();
}

void GpuStaging::cancel(int pe) {
  jobs_.remove_if([pe](const Job& job) {
    if (job.pe != pe || job.has_begun) return false;
    job.then();
    return true;
  });
}

bool GpuStaging::serves(int pe) const { return std::ranges::count(jobs_, pe, &Job::pe) != 0; }

template <class Work>
void GpuStaging::counting_failure(Work&& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    ++failures_;
  }
}

void GpuStaging::write(std::byte* to, std::span<const std::byte> bytes) noexcept {
  if (filled_ > launched_ && to != to_ + (filled_ - launched_)) launch();
  while (!bytes.empty()) {
    if (filled_ == launched_) to_ = to;
    const size_t count = std::min(bytes.size(), bounce_.size() - filled_);
    std::copy_n(bytes.data(), count, &bounce_.front()[filled_]);
    filled_ += count;
    to += count;
    bytes = bytes.subspan(count);
    if (filled_ < bounce_.size()) return;
    // This wait frees the back buffer, which then fills while the GPU copies the rest of the front.
    counting_failure([&] { stream_->wait(); });
    launch();
    bounce_.turn();
    filled_ = launched_ = 0;
  }
}

void GpuStaging::launch() noexcept {
  if (filled_ == launched_) return;
  counting_failure([&] { stream_->copy(to_, &bounce_.front()[launched_], filled_ - launched_); });
  launched_ = filled_;
}

void GpuStaging::settle() noexcept {
  launch();
  counting_failure([&] { stream_->wait(); });
  filled_ = launched_ = 0;
}

std::span<const std::byte> GpuStaging::read(std::span<const std::byte> from) noexcept {
  return bounce_.front().first(copy(bounce_.front().data(), from) ? from.size() : 0);
}

bool GpuStaging::copy(std::byte* to, std::span<const std::byte> from) noexcept {
  settle();
  const uint64_t before = failures_;
  counting_failure([&] { stream_->copy(to, from.data(), from.size()); });
  settle();
  return failures_ == before;
}

}  // namespace transom
