// The progress thread, which must not go to sleep beside work that nobody will tell it of.
#include "progress/engine.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <array>
#include <utility>

#include "memory-model/scenarios.h"

namespace transom::model {
namespace {

// Stands in for the kernel, whose wake-ups order memory as a release and an acquire do.
struct Kernel {
  std::array<std::atomic<bool>, 256> is_ready{};  // by descriptor
  std::function<void()> thread;
};

Kernel* kernel = nullptr;

// Thread 0 is the progress thread. The others give it work, and never poll.
class Engine : public Scenario, ProgressEngine::Duties {
 public:
  Engine() {
    kernel = &kernel_;
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    engine_.start(*this, cpus);
  }

 protected:
  void serve() const { kernel_.thread(); }

  void retire() {
    const ProgressEngine::Access access(engine_);
    engine_.retire();
  }

  ProgressEngine engine_{false};

 private:
  bool poll(bool /*thorough*/) noexcept override { return false; }
  std::optional<Clock::duration> prepare_to_sleep() noexcept override { return std::nullopt; }

  Kernel kernel_;
};

template <unsigned count>
class ScheduledTasks : public Engine {
  struct Step final : Task {
    Status advance() override {
      expect(is_filled, "a task has run before it was filled in");
      done->fetch_add(1, std::memory_order_release);
      return Status::finished;
    }

    std::string describe() const override { return ""; }

    std::atomic<unsigned>* done = nullptr;
    bool is_filled = false;
  };

  void run(unsigned thread) override {
    if (thread == 0) return serve();
    if (thread > count) return;
    Step& step = steps_[thread - 1];
    step.done = &done_;
    step.is_filled = true;
    engine_.schedule(step);
    if (thread != 1) return;
    await([&] { return done_.load(std::memory_order_acquire) == count; });
    retire();
  }

  std::array<Step, count> steps_;
  std::atomic<unsigned> done_ = 0;
};

// A nonblocking collective of two steps. The program either leaves it alone, or advances it too.
template <bool program_helps>
class BackgroundWork : public Engine, Background::Work {
 public:
  BackgroundWork() { engine_.background().set_work(this); }

  void run(unsigned thread) override {
    if (thread == 0) return serve();
    if (thread != 1) return;
    engine_.background().add();
    engine_.announce_background(false);
    await([&] {
      if (program_helps) engine_.background().advance();
      return !engine_.background().is_active();
    });
    retire();
  }

 private:
  bool advance() noexcept override {
    if (++steps_ == 2) engine_.background().remove();
    return true;
  }

  unsigned steps_ = 0;
};

}  // namespace

std::vector<Listing> scenarios() {
  return {
      {"ScheduledTask",
       make<ScheduledTasks<1>>,
       {{"update", "ProgressEngine::schedule", "acq_rel"},
        {"load", "ProgressEngine::schedule", "acq_rel"},
        {"store", "ProgressEngine::watch", "acq_rel"},
        {"load", "ProgressEngine::watch", "acq_rel"}},
       2},
      {"TwoScheduledTasks",
       make<ScheduledTasks<2>>,
       {{"update", "ProgressEngine::take_scheduled_tasks"}},
       1},
      {"AnnouncedWork",
       make<BackgroundWork<false>>,
       {{"update", "Background::add", "acq_rel"},
        {"load", "ProgressEngine::announce_background", "acq_rel"},
        {"load", "Background::is_active", "acq_rel"}},
       2},
      {"SharedWork",
       make<BackgroundWork<true>>,
       {{"update", "Background::try_to_advance"}, {"store", "Background::try_to_advance"}},
       1},
  };
}

}  // namespace transom::model

using transom::model::kernel;

constinit thread_local unsigned transom::locks_held = 0;

std::thread transom::start_service_thread(const char* /*name*/, std::function<void()> body) {
  kernel->thread = std::move(body);
  return {};
}

int eventfd_write(int descriptor, eventfd_t /*value*/) {
  kernel->is_ready.at(descriptor).exchange(true, std::memory_order_release);
  return 0;
}

int eventfd_read(int descriptor, eventfd_t* /*value*/) {
  return kernel->is_ready.at(descriptor).exchange(false, std::memory_order_acquire) ? 0 : -1;
}

// The timer goes off at once.
int timerfd_settime(int descriptor, int /*flags*/, const itimerspec* /*time*/,
                    itimerspec* /*old*/) noexcept {
  return eventfd_write(descriptor, 1);
}

int ppoll(pollfd* sources, nfds_t count, const timespec* timeout, const sigset_t* /*mask*/) {
  int ready = 0;
  do {
    transom::model::yield();
    for (pollfd& source : std::span(sources, count)) {
      const bool is_ready = kernel->is_ready.at(source.fd).load(std::memory_order_acquire);
      source.revents = is_ready ? POLLIN : 0;
      ready += is_ready ? 1 : 0;
    }
  } while (ready == 0 && timeout == nullptr);
  return ready;
}
