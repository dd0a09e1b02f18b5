// Which thread drives the connections.
#include "progress/engine.h"

#include <gtest/gtest.h>

namespace transom::test {
namespace {

using namespace std::chrono_literals;

struct News final : ProgressEngine::Duties {
  bool poll(bool /*thorough*/) noexcept override { return unread.exchange(false); }

  std::optional<Clock::duration> prepare_to_sleep() noexcept override {
    if (std::this_thread::get_id() == program) handed_back = true;
    return 1ms;
  }

  std::thread::id program = std::this_thread::get_id();
  std::atomic<bool> unread = false;
  bool handed_back = false;
};

TEST(Engine, WaitsHandBackOnceNewsHasLainUnreadAfterOne) {
  News news;
  ProgressEngine engine(false);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  engine.start_polling();
  engine.start(news, cpus);
  const auto wait = [&](Clock::duration time) {
    const auto end = Clock::now() + time;
    wait_until(
        engine, [&] { return Clock::now() >= end; }, [] { return ""; });
  };
  wait(3ms);
  EXPECT_FALSE(news.handed_back);
  // A try fails if the machine pauses at the wrong moment.
  for (int attempt = 0; attempt < 1000 && !news.handed_back; ++attempt) {
    wait(3ms);
    news.unread = true;
    while (news.unread) std::this_thread::yield();
    wait(1ms);
  }
  EXPECT_TRUE(news.handed_back);
}

}  // namespace
}  // namespace transom::test
