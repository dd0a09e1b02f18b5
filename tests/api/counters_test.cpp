// What operations cost, by the counters of TRANSOM_STATS. Each test exists only under the settings
// that it is about. PE 0 works on the last PE while the others wait.
#include <shmemx.h>

#include <functional>
#include <map>

#include "api/spmd.h"

namespace transom::test {
namespace {

using Counts = std::map<std::string, uint64_t>;

Counts read_counters() {
  Counts counts;
  for (const char* name : {"verbs_bytes", "work_requests", "completions", "registrations",
                           "bounce_bytes", "tcp_bytes", "socket_sends", "messages", "rendezvous"}) {
    EXPECT_EQ(shmemx_query_counter(name, &counts[name]), 0) << name;
  }
  return counts;
}

// Of the second run, since the first may make connections.
Counts cost_of(const std::function<void()>& work) {
  work();
  shmem_quiet();
  const Counts before = read_counters();
  work();
  shmem_quiet();
  Counts cost = read_counters();
  for (auto& [name, count] : cost) count -= before.at(name);
  return cost;
}

constexpr size_t large = 512 * KiB;

struct Buffers {
  uint8_t* there;
  uint8_t* here;  // in the heap too
  long* counter;  // with SHMEM_MALLOC_ATOMICS_REMOTE
  int pe;
};

void bytes_travel_by_the_chosen_route(const Buffers& b) {
  Counts cost = cost_of([&] { shmem_putmem(b.there, b.here, large, b.pe); });
  const bool mapped = shmem_ptr(b.there, b.pe) != nullptr;
  const std::string transports = variable("TRANSOM_TRANSPORTS");
  if (mapped) {
    for (const auto& [name, count] : cost) EXPECT_EQ(count, 0) << name;
  } else if (transports == "tcp") {
    EXPECT_GE(cost["tcp_bytes"], large);
    EXPECT_EQ(cost["verbs_bytes"], 0);
  } else {
    EXPECT_GT(cost["verbs_bytes"] + (transports == "verbs" ? 0 : cost["tcp_bytes"]), 0);
  }
  uint64_t untouched = 7;
  EXPECT_NE(shmemx_query_counter("verbs_byte", &untouched), 0);
  EXPECT_EQ(untouched, 7);
}

void a_lone_put_is_one_work_request(const Buffers& b) {
  Counts cost = cost_of([&] { shmem_uint8_p(b.there, 1, b.pe); });
  EXPECT_EQ(cost["work_requests"], 2);  // the quiet adds one read
  EXPECT_EQ(cost["messages"] + cost["bounce_bytes"], 0);
}

// A pause of the machine ends a stream, but not on every try.
testing::AssertionResult ever_costs_at_most(uint64_t most, const char* counter,
                                            const std::function<void()>& work) {
  uint64_t fewest = UINT64_MAX;
  for (int attempt = 0; attempt < 100; ++attempt) {
    if ((fewest = std::min(fewest, cost_of(work)[counter])) <= most)
      return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << counter << " is at least " << fewest;
}

void small_operations_travel_in_batches(const Buffers& b) {
  constexpr size_t count = 4096;
  const char* counter = variable("TRANSOM_TRANSPORTS") == "tcp" ? "socket_sends" : "work_requests";
  auto* there = reinterpret_cast<uint64_t*>(b.there);
  auto* here = reinterpret_cast<uint64_t*>(b.here);
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
  const auto batches = [&](size_t calls, auto call) {
    return ever_costs_at_most(64, counter, [&] {
      for (size_t i = 0; i < calls; ++i) call(i);
      shmem_ctx_quiet(ctx);
    });
  };
  EXPECT_TRUE(batches(count, [&](size_t i) { shmem_p(ctx, there + 2 * i, i, b.pe); }));
  EXPECT_TRUE(batches(count, [&](size_t i) { shmem_atomic_add(ctx, there + i, i, b.pe); }));
  EXPECT_TRUE(batches(count, [&](size_t i) { shmem_atomic_xor(ctx, there + i, i, b.pe); }));
  EXPECT_TRUE(batches(count, [&](size_t i) { shmem_get_nbi(ctx, here + i, there + i, 1, b.pe); }));
  EXPECT_TRUE(batches(1, [&](size_t) { shmem_iput(ctx, there, here, 2, 3, count, b.pe); }));
  EXPECT_TRUE(batches(1, [&](size_t) { shmem_iget(ctx, here, there, 2, 3, count, b.pe); }));
  shmem_ctx_destroy(ctx);
}

void a_put_a_fence_and_a_flag_are_one_packet(const Buffers& b) {
  constexpr uint64_t steps = 20;
  // The first few steps show the pattern.
  EXPECT_TRUE(ever_costs_at_most(steps + 5, "socket_sends", [&] {
    for (uint64_t step = 0; step < steps; ++step) {
      shmem_putmem(b.there + 8, b.here, 64, b.pe);
      shmem_fence();
      shmem_uint8_p(b.there, 1, b.pe);
      shmem_long_test(reinterpret_cast<long*>(b.here), SHMEM_CMP_NE, 0);  // it fails, as a wait
    }
  }));
}

void a_hint_gives_a_counter_to_the_nic(const Buffers& b) {
  EXPECT_EQ(cost_of([&] { shmem_long_atomic_fetch_inc(b.counter, b.pe); })["messages"], 0);
  auto* word = reinterpret_cast<long*>(b.there);
  EXPECT_EQ(cost_of([&] { shmem_long_atomic_fetch_inc(word, b.pe); })["messages"], 1);
}

void expect_zero_copy(const Buffers& b, uint8_t* local) {
  for (const size_t size : {4 * KiB, 8 * KiB + 1, large}) {
    Counts cost = cost_of([&] {
      // A blocking put of up to 8 KiB is copied, so that it need not wait.
      (size > 8 * KiB ? shmem_putmem : shmem_putmem_nbi)(b.there, local, size, b.pe);
      shmem_quiet();
      shmem_getmem(local, b.there, size, b.pe);
    });
    EXPECT_GE(cost["verbs_bytes"], 2 * size);
    for (const char* name : {"registrations", "bounce_bytes", "messages", "rendezvous"}) {
      EXPECT_EQ(cost[name], 0) << name << " for " << size << " bytes";
    }
  }
}

void heap_to_heap_needs_no_registration_or_copy(const Buffers& b) { expect_zero_copy(b, b.here); }

void a_registered_buffer_needs_none_either(const Buffers& b) {
  Data buffer(large);
  ASSERT_EQ(shmemx_buffer_register(buffer.data(), large, 0), 0);
  expect_zero_copy(b, buffer.data());
  ASSERT_EQ(shmemx_buffer_release(buffer.data()), 0);
  EXPECT_GT(cost_of([&] { shmem_putmem(b.there, buffer.data(), large, b.pe); })["registrations"],
            0);
}

// On any one try a deadline may send a batch early, or the progress thread may have the lock and
// send it a moment late.
void a_session_gathers_puts_that_would_leave_at_once(const Buffers& b) {
  constexpr int tries = 50;
  const auto tries_that_send = [&](long options) {
    int count = 0;
    for (int attempt = 0; attempt < tries; ++attempt) {
      shmem_quiet();
      const uint64_t before = read_counters()["socket_sends"];
      shmem_ctx_session_start(SHMEM_CTX_DEFAULT, options, nullptr, 0);
      for (size_t i = 0; i < 16; ++i) shmem_uint8_p(b.there + 2 * i, 1, b.pe);
      count += read_counters()["socket_sends"] > before ? 1 : 0;
      shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
    }
    return count;
  };
  EXPECT_EQ(tries_that_send(0) > tries / 2, b.pe != me());
  EXPECT_LT(tries_that_send(SHMEM_CTX_SESSION_BATCH), tries);
}

class OnFirstPe : public testing::Test {
 public:
  explicit OnFirstPe(void (*check)(const Buffers&)) : check_(check) {}

  void TestBody() override {
    const Symmetric<uint8_t> there(large);
    const Symmetric<uint8_t> here(large);
    void* counter = shmem_malloc_with_hints(sizeof(long), SHMEM_MALLOC_ATOMICS_REMOTE);
    if (me() == 0) check_({there.data(), here.data(), static_cast<long*>(counter), pes() - 1});
    shmem_free(counter);
  }

 private:
  void (*check_)(const Buffers&);
};

void add(const char* name, void (*check)(const Buffers&)) {
  testing::RegisterTest("Counters", name, nullptr, nullptr, __FILE__, __LINE__,
                        [check]() -> testing::Test* { return new OnFirstPe(check); });
}

const bool added = [] {
  if (variable("TRANSOM_STATS").empty()) return false;
  add("BytesTravelByTheChosenRoute", bytes_travel_by_the_chosen_route);
  if (variable("TRANSOM_TRANSPORTS") == "tcp" && variable("TRANSOM_QUEUE_DEPTH").empty()) {
    add("ASessionGathersPutsThatWouldLeaveAtOnce", a_session_gathers_puts_that_would_leave_at_once);
    add("SmallOperationsTravelInBatches", small_operations_travel_in_batches);
    add("APutAFenceAndAFlagAreOnePacket", a_put_a_fence_and_a_flag_are_one_packet);
  }
  if (variable("TRANSOM_TRANSPORTS") != "verbs" || variable("TRANSOM_REGISTRATION") == "staged" ||
      !variable("TRANSOM_QUEUE_DEPTH").empty()) {
    return true;
  }
  add("ALonePutIsOneWorkRequest", a_lone_put_is_one_work_request);
  add("HeapToHeapNeedsNoRegistrationOrCopy", heap_to_heap_needs_no_registration_or_copy);
  add("ARegisteredBufferNeedsNoneEither", a_registered_buffer_needs_none_either);
  add("SmallOperationsTravelInBatches", small_operations_travel_in_batches);
  add("AHintGivesACounterToTheNic", a_hint_gives_a_counter_to_the_nic);
  return true;
}();

}  // namespace
}  // namespace transom::test
