// Remote queues.
#include <shmemx.h>

#include <array>
#include <functional>
#include <thread>

#include "api/spmd.h"

namespace transom::test {
namespace {

// A queue whose handler gets one item at a time.
class ItemQueue : Immovable {
 public:
  using Handler = std::function<void(const uint8_t* item, int from)>;

  ItemQueue(size_t size, Handler handler, shmem_team_t team = SHMEM_TEAM_WORLD)
      : size_(size), handler_(std::move(handler)) {
    EXPECT_EQ(shmemx_queue_create(team, size, handle, this, &queue_), 0);
  }
  ~ItemQueue() { shmemx_queue_destroy(queue_); }

  void push(const void* item, int pe) const { shmemx_queue_push(queue_, item, pe); }
  void push_word(long item, int pe) const { push(&item, pe); }
  void drain() const { shmemx_queue_drain(queue_); }

 private:
  static void handle(const void* items, size_t count, int from, void* self) {
    static bool running = false;
    EXPECT_FALSE(std::exchange(running, true)) << "two handlers run at once";
    EXPECT_EQ(reinterpret_cast<uintptr_t>(items) % alignof(std::max_align_t), 0U);
    const auto& queue = *static_cast<ItemQueue*>(self);
    for (size_t i = 0; i < count; ++i) {
      queue.handler_(static_cast<const uint8_t*>(items) + i * queue.size_, from);
    }
    running = false;
  }

  size_t size_;
  Handler handler_;
  shmemx_queue_t queue_ = SHMEMX_QUEUE_INVALID;
};

long word_of(const uint8_t* item) { return load_unaligned<long>(item); }

TEST(Queues, ItemsOfAnySizeKeepTheirOrder) {
  const ReversedContext reversed;
  for (const size_t size : {size_t{1}, size_t{8}, size_t{16}, size_t{300}, 70 * KiB}) {
    // At full scale that is more than the credits allow at once.
    const size_t count = std::clamp<size_t>(scaled(600'000) / size, 2, 50'000);
    const Data bytes = pattern(size + 1000, size);
    const auto item = [&](size_t number, int from) { return &bytes[(number + 7 * from) % 1000]; };
    std::vector<size_t> handled(static_cast<size_t>(pes()));
    size_t wrong = 0;
    const ItemQueue queue(
        size,
        [&](const uint8_t* got, int from) {
          wrong += std::memcmp(got, item(handled[from]++, from), size) != 0 ? 1 : 0;
        },
        reversed.team());
    for (size_t i = 0; i < count * pes(); ++i) {
      queue.push(item(i / pes(), ReversedContext::rank_of(me())), static_cast<int>(i % pes()));
    }
    queue.drain();
    EXPECT_EQ(handled, std::vector(handled.size(), count)) << size;
    EXPECT_EQ(wrong, 0U) << size;
  }
}

TEST(Queues, ADrainWaitsForWhatHandlersPushToAnyQueue) {
  const long hops = 2L * pes() * scaled(20);
  long handled = 0;
  std::array<const ItemQueue*, 2> queues{};
  const auto pass_on = [&](const uint8_t* item, int from) {
    EXPECT_EQ(from, previous_pe());
    ++handled;
    if (const long left = word_of(item) - 1) queues[left % 2]->push_word(left, next_pe());
  };
  const ItemQueue even(sizeof(long), pass_on);
  const ItemQueue odd(sizeof(long), pass_on);
  queues = {&even, &odd};
  if (me() == 0) even.push_word(hops, next_pe());
  even.drain();
  EXPECT_EQ(handled, hops / pes());
}

TEST(Queues, HandlersMayPushMoreThanAnyBufferHolds) {
  const long count = scaled(100'000);
  long handled = 0;
  const ItemQueue leaves(sizeof(long), [&](const uint8_t* item, int /*from*/) {
    handled += word_of(item) == handled ? 1 : 0;
  });
  const ItemQueue roots(1, [&](const uint8_t* /*item*/, int from) {
    for (long i = 0; i < count; ++i) leaves.push_word(i, from);
  });
  roots.push("", next_pe());
  roots.drain();
  EXPECT_EQ(handled, count);
}

TEST(Queues, NoItemIsHandledInTheDrainBeforeIt) {
  long level = 0;
  long handled = 0;
  const ItemQueue queue(70 * KiB, [&](const uint8_t* item, int /*from*/) {
    EXPECT_EQ(word_of(item), level);
    ++handled;
  });
  // Items so large leave before the drain. There are more levels than a frame can number.
  std::vector<long> item(70 * KiB / sizeof(long));
  for (; level < scaled(300); item[0] = ++level) {
    for (int i = 0; i < 2; ++i) queue.push(item.data(), next_pe());
    queue.drain();
    EXPECT_EQ(handled, 2 * (level + 1));
  }
}

TEST(Queues, PesThatFillDifferentQueuesDoNotDeadlock) {
  const long count = scaled(200'000);
  long handled = 0;
  const auto note = [&](const uint8_t* /*item*/, int /*from*/) { ++handled; };
  const ItemQueue first(sizeof(long), note);
  const ItemQueue second(sizeof(long), note);
  for (long i = 0; i < count; ++i) (me() % 2 == 0 ? first : second).push_word(i, next_pe());
  first.drain();
  EXPECT_EQ(handled, count);
}

TEST(Queues, APushWaitsWhileTheOwnerMakesOtherCalls) {
  constexpr long count = 64;
  const Symmetric<long> pushed;
  long handled = 0;
  const Data item(64 * KiB);
  const ItemQueue queue(item.size(), [&](const uint8_t* /*item*/, int /*from*/) { ++handled; });
  if (me() == 0) {
    for (long i = 1; i <= count; ++i) {
      queue.push(item.data(), pes() - 1);
      shmem_long_atomic_set(pushed.data(), i, pes() - 1);
    }
  } else if (me() == pes() - 1) {
    shmem_long_wait_until(pushed.data(), SHMEM_CMP_GE, 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_LE(shmem_long_atomic_fetch(pushed.data(), me()), 6);
    EXPECT_EQ(handled, 0);
  }
  queue.drain();
  EXPECT_EQ(handled, me() == pes() - 1 ? count : 0);
}

TEST(Queues, ADrainHandlesItemsWhileACollectiveIsOpen) {
  constexpr size_t size = 70 * KiB;
  constexpr long count = 20;  // more than the credits allow
  const Data item(size);
  long handled = 0;
  const ItemQueue queue(size, [&](const uint8_t* /*item*/, int /*from*/) { ++handled; });
  for (long i = 0; i < count && me() == pes() - 1; ++i) queue.push(item.data(), 0);
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request);
  queue.drain();
  EXPECT_EQ(shmemx_req_wait(&request), 0);
  EXPECT_EQ(handled, me() == 0 ? count : 0);
}

TEST(Queues, ThreadsMayPushAtOnce) {
  const long count = scaled(20'000);
  std::array<long, 3> handled{};
  const ItemQueue queue(sizeof(long), [&](const uint8_t* item, int /*from*/) {
    long& next = handled[word_of(item) % 3];
    next += word_of(item) / 3 == next ? 1 : 0;
  });
  {
    std::vector<std::jthread> threads;
    for (long thread = 0; thread < 3; ++thread) {
      threads.emplace_back([&, thread] {
        for (long i = 0; i < count; ++i) queue.push_word(3 * i + thread, next_pe());
      });
    }
  }
  queue.drain();
  EXPECT_EQ(handled, (std::array{count, count, count}));
}

TEST(Queues, DestroyingOneLosesNoItem) {
  const long count = scaled(100'000);
  long handled = 0;
  {
    const ItemQueue queue(sizeof(long), [&](const uint8_t* /*item*/, int /*from*/) { ++handled; });
    for (long i = 0; me() == 0 && i < count; ++i) queue.push_word(i, pes() - 1);
  }
  EXPECT_EQ(handled, me() == pes() - 1 ? count : 0);
}

TEST(Queues, AnInvalidTeamHasNone) {
  auto* queue = reinterpret_cast<shmemx_queue_t>(this);
  const auto handler = [](const void*, size_t, int, void*) {};
  EXPECT_NE(shmemx_queue_create(SHMEM_TEAM_INVALID, 8, handler, nullptr, &queue), 0);
  EXPECT_EQ(queue, SHMEMX_QUEUE_INVALID);
  shmemx_queue_destroy(queue);
}

}  // namespace
}  // namespace transom::test
