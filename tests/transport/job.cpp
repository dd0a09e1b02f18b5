#include "transport/job.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/error.h"
#include "transport/hosts.h"

namespace transom::test {

using namespace std::chrono_literals;

Settings small_settings() {
  Settings settings;
  settings.stats = true;
  settings.symmetric_size = 2 * MiB;
  settings.zero_copy_threshold = 48 * KiB;
  settings.rendezvous_threshold = 6 * KiB;
  settings.staging_size = 20 * KiB;
  settings.staging_depth = 4;
  return settings;
}

Pe::Pe(Board& board, int number, const Configure& configure, LocalPe::Watching watching)
    : settings_(small_settings()), bootstrap_(board, number) {
  static const StaticData no_statics;
  configure(settings_, number);
  const auto on_failure = [this](LocalPe& /*local*/, const std::string& cause) {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(failure_, "") << "the failure handler was told twice: " << cause;
    failure_ = cause;
  };
  local_ = std::make_unique<LocalPe>(bootstrap_, settings_, no_statics, watching, job_, on_failure,
                                     [](Ending) { return false; });
  context_ = local_->open_context(false, ContextUser::default_context);
}

std::span<std::byte> Pe::heap(size_t offset, size_t size) const {
  const Segment& segment = local_->memory()[SegmentId::heap];
  if (!segment.contains(offset, size)) fail("the test reaches past its heap");
  return {segment.base() + offset, size};
}

uint64_t Pe::word(size_t offset) const {
  return __atomic_load_n(reinterpret_cast<uint64_t*>(heap(offset, 8).data()), __ATOMIC_ACQUIRE);
}

std::string Pe::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Job::Job(int pes, const Configure& configure, const std::vector<int>& hosts,
         LocalPe::Watching watching)
    : board_(pes), pes_(static_cast<size_t>(pes)) {
  std::atomic<int> silent = 0;
  in_parallel(pes, [&](int pe) {
    if (!hosts.empty()) enter_host(hosts[pe]);
    try {
      pes_[static_cast<size_t>(pe)] = std::make_unique<Pe>(board_, pe, configure, watching);
    } catch (const JobError& error) {
      if (error.reports()) throw;
      ++silent;
    }
  });
  if (silent > 0) throw std::logic_error("the job did not start, and no PE reports why");
  if (const size_t size = (*this)[0].settings().symmetric_size; size > 0) grow(size);
}

uint64_t Job::total(Counter counter) const {
  uint64_t sum = 0;
  for (const auto& pe : pes_) sum += pe ? pe->count(counter) : 0;
  return sum;
}

void Job::on_all(const std::function<void(Pe&)>& step) {
  in_parallel(pes(), [&](int pe) { step((*this)[pe]); });
}

void Job::grow(size_t size) { commit({(*this)[0].local().memory()[SegmentId::heap].size(), size}); }

void Job::commit(Interval piece) {
  try {
    on_all([&](Pe& pe) { pe.local().prepare_growth(SegmentId::heap, piece); });
  } catch (const Error&) {
    release(piece);
    throw;
  }
  on_all([&](Pe& pe) { pe.local().commit_growth(SegmentId::heap, piece); });
}

void Job::release(Interval piece) {
  on_all([&](Pe& pe) { pe.local().release(SegmentId::heap, piece); });
}

void Job::expect_no_leases() {
  const auto live = [&] { return total(Counter::leases_granted) - total(Counter::leases_revoked); };
  EXPECT_TRUE(eventually([&] { return live() == 0; })) << live() << " leases are live";
}

void Job::finish() {
  for (const auto& pe : pes_) pe->context().quiet();
  expect_no_leases();
  on_all([](Pe& pe) { pe.local().leave(); });
  for (auto& pe : pes_) {
    EXPECT_EQ(pe->failure(), "");
    pe.reset();
  }
}

void in_parallel(int count, const std::function<void(int)>& step) {
  std::vector<std::exception_ptr> errors(static_cast<size_t>(count));
  std::vector<std::thread> threads;
  threads.reserve(errors.size());
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      try {
        step(i);
      } catch (...) {
        errors[static_cast<size_t>(i)] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + 60s;
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(20us);
  }
  return true;
}

std::string error_of(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace transom::test
