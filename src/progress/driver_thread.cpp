#include "progress/driver_thread.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/error.h"
#include "base/signals.h"
#include "base/thread_checker.h"

namespace transom {
namespace {

// Since Linux 6.12 a thread that asks for short time slices preempts others when it wakes, so a
// PE that computes answers in microseconds. Older kernels ignore the wish.
void ask_for_short_slices() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = std::chrono::nanoseconds(std::chrono::microseconds(100)).count();
  if (attributes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

constinit thread_local unsigned locks_held = 0;

std::thread start_service_thread(const char* name, std::function<void()> body) {
  // The thread inherits the mask. A fault whose signal is blocked would kill the process, past any
  // crash handler.
  const SignalsBlocked blocked({SIGSEGV, SIGBUS, SIGILL, SIGFPE});
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      ask_for_short_slices();
      const HiddenFromTsan hidden;
      body();
    });
  } catch (const std::system_error& error) {
    fail("cannot start a thread: ", error.what(), "; check ulimit -u and ulimit -v");
  }
}

void DriverCall::wait() const {
  if (!is_running()) return;
  const CancellationBlocked uncancelled;
  std::unique_lock lock(thread_.mutex_);
  thread_.changed_.wait(lock, [this] { return !is_running(); });
}

void DriverCall::start(std::function<void()> work) {
  work_ = std::move(work);
  error_ = nullptr;
  locks_held == 0 ? run() : thread_.enqueue(*this);
}

bool DriverCall::has_ended() {
  if (is_running()) return false;
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return true;
}

void DriverCall::run() noexcept {
  try {
    std::exchange(work_, nullptr)();
  } catch (...) {
    error_ = std::current_exception();
  }
}

DriverThread::DriverThread(const char* name)
    : ends_(open_descriptor([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })) {
  if (!ends_) fail("cannot create an event descriptor: ", Errno{errno}, "; raise ulimit -n");
  thread_ = start_service_thread(name, [this] { serve(); });
}

DriverThread::~DriverThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void DriverThread::post(std::function<void()> work) {
  auto call = std::make_unique<DriverCall>(*this);
  call->work_ = std::move(work);
  call->is_detached_ = true;
  enqueue(*call.release());
}

void DriverThread::enqueue(DriverCall& call) {
  {
    const std::lock_guard lock(mutex_);
    call.is_running_.store(true, std::memory_order_relaxed);
    call.next_ = nullptr;
    last_ = (first_ == nullptr ? first_ : last_->next_) = &call;
  }
  changed_.notify_all();
}

void DriverThread::drain() {
  const CancellationBlocked uncancelled;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return first_ == nullptr; });
}

void DriverThread::serve() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return first_ != nullptr || stopping_; });
    if (first_ == nullptr) return;
    DriverCall& call = *first_;
    lock.unlock();
    call.run();
    if (call.is_detached_ && call.error_) std::rethrow_exception(call.error_);  // nobody else would
    lock.lock();
    first_ = call.next_;
    const std::unique_ptr<DriverCall> detached(call.is_detached_ ? &call : nullptr);
    call.is_running_.store(false, std::memory_order_release);
    changed_.notify_all();
    if (!detached) eventfd_write(ends_.get(), 1);
  }
}

}  // namespace transom
