// Every verbs call fails in turn, and every rendezvous is aborted at each of its work requests.
// The outcome is an error or the right result: never a hang, a leak or a key left alive.
#include <atomic>
#include <optional>
#include <thread>

#include "transport/checks.h"
#include "transport/machines.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

using verbs_double::Call;

constexpr size_t transfer = 64 * KiB;
constexpr size_t signal_word = MiB;
constexpr std::byte reused{0};  // no pattern has this byte

class Faults : public VariantTest {
 protected:
  static void renew_device() {
    platform::expect_clean();
    platform::reset();
    if (GetParam().prepare) GetParam().prepare();
  }

  // One of each kind of operation. Whatever returns without an error must be right.
  void exercise(Job& job) {
    Context& context = job[0].context();
    for (const size_t size : {size_t{8}, size_t{1000}, transfer}) {
      const std::span<std::byte> local = buffer_.range().first(size);
      fill(local, size);
      context.put_signal(in_heap(0), local.data(), size, {in_heap(signal_word), 1, SignalOp::add},
                         1, Mode::nonblocking);
      context.quiet();
      EXPECT_TRUE(holds(job[1].heap(0, size), size));
      fill(local, 0);
      context.get(local.data(), in_heap(0), size, 1, Mode::blocking);
      EXPECT_TRUE(holds(local, size));
    }
    context.atomic(in_heap(signal_word), {AtomicOp::swap, 8, 0}, &signals_, 1, Mode::blocking);
    EXPECT_EQ(signals_, 3U);
    job.grow(4 * MiB);
    job[0].node().register_buffer(buffer_.range(), false);
    fill(buffer_.range(), 1);
    context.put(in_heap(2 * MiB), buffer_.data(), transfer, 1, Mode::blocking);
    context.quiet();
    EXPECT_TRUE(holds(job[1].heap(2 * MiB, transfer), 1));
  }

  // Returns the error, if there was one.
  std::string attempt() {
    std::optional<Job> job;
    std::string error = error_of([&] { job.emplace(2, GetParam().configure); });
    if (!job) return error;
    const size_t lasting_keys = verbs_double::remote_keys();
    error = error_of([&] { exercise(*job); });
    // The error gives the buffer back.
    std::fill_n(buffer_.data(), transfer, reused);
    job->expect_no_leases();
    const size_t grown_pieces = size_t{2} * GetParam().settings(0).rails;
    const bool grew = (*job)[0].node().memory()[SegmentId::heap].size() > 2 * MiB;
    EXPECT_LE(verbs_double::remote_keys(), lasting_keys + (grew ? grown_pieces : 0));
    job.reset();
    EXPECT_TRUE(same(buffer_.range(), std::vector(transfer, reused)));
    return error;
  }

  Mapping buffer_ = map_pattern(transfer, 0);
  uint64_t signals_ = 0;
};

TEST_P(Faults, EachCallFailsInTurn) {
  // The notices of what was staged or left out would drown the results.
  testing::internal::CaptureStderr();
  for (size_t kind = 0; kind < verbs_double::call_kinds && !HasFailure(); ++kind) {
    const auto call = static_cast<Call>(kind);
    for (uint64_t nth = 1; !HasFailure(); ++nth) {
      SCOPED_TRACE(concat(verbs_double::name_of(call), " number ", nth));
      verbs_double::fail(call, nth);
      const std::string error = attempt();
      const bool reached = verbs_double::has_failed();
      renew_device();
      if (reached) continue;
      EXPECT_EQ(error, "");
      break;
    }
  }
  const std::string notices = testing::internal::GetCapturedStderr();
  if (HasFailure()) std::cerr << notices;
}

TEST_P(Faults, ADeviceThatDiesIsReportedAndEndsEveryWait) {
  Job job = start(2);
  exercise(job);
  verbs_double::stall(2);
  in_parallel(2, [&](int role) {
    if (role == 0) {
      EXPECT_NE(error_of([&] { exercise(job); }), "");
    } else {
      EXPECT_TRUE(eventually(verbs_double::has_stalled));
      verbs_double::break_devices();
    }
  });
  EXPECT_TRUE(eventually([&] { return !job[0].failure().empty() && !job[1].failure().empty(); }));
  job.expect_no_leases();
}

class Aborts : public Faults {
 protected:
  // Jams the network at the transfer's nth work request. Returns whether it had that many.
  bool abort_at(uint64_t nth, bool put, bool registered) {
    Job job = start(3);
    Context& context = job[0].context();
    if (registered) job[0].node().register_buffer(buffer_.range(), false);
    fill(job[1].heap(0, transfer), 1);
    context.get(buffer_.data(), in_heap(0), transfer, 1, Mode::blocking);
    job.expect_no_leases();
    const size_t lasting_keys = verbs_double::remote_keys();

    verbs_double::stall(nth);
    std::atomic<bool> returned = false;
    std::string error;
    std::thread origin([&] {
      error = error_of([&] {
        put ? context.put(in_heap(0), buffer_.data(), transfer, 1, Mode::nonblocking)
            : context.get(buffer_.data(), in_heap(0), transfer, 1, Mode::nonblocking);
        context.quiet();
      });
      std::fill_n(buffer_.data(), transfer, reused);
      returned = true;
    });
    EXPECT_TRUE(eventually([&] { return returned || verbs_double::has_stalled(); }));
    const bool jammed = verbs_double::has_stalled();
    job[0].node().abandon(1, "it took too long");
    origin.join();
    if (!error.empty()) {
      EXPECT_TRUE(mentions(error, "it took too long"));
    }
    EXPECT_EQ(job[0].count(Counter::leases_granted), job[0].count(Counter::leases_revoked));

    verbs_double::resume();
    EXPECT_TRUE(eventually([&] { return !job[1].failure().empty(); }));
    job.expect_no_leases();
    EXPECT_EQ(verbs_double::remote_keys(), lasting_keys);
    EXPECT_TRUE(same(buffer_.range(), std::vector(transfer, reused)));
    EXPECT_TRUE(holds(job[1].heap(0, transfer), 1));
    expect_others_served(job);
    return jammed;
  }

  // Both PEs have their staging slots and leases back, and the buffer its registration.
  void expect_others_served(Job& job) {
    const auto context = job[0].node().open_context(false);
    fill(buffer_.range(), 2);
    context->put(in_heap(0), buffer_.data(), transfer, 2, Mode::blocking);
    context->quiet();
    EXPECT_TRUE(holds(job[2].heap(0, transfer), 2));
    job[2].context().get(buffer_.data(), in_heap(0), transfer, 1, Mode::blocking);
    EXPECT_TRUE(holds(buffer_.range(), 1));
  }
};

TEST_P(Aborts, LeaveTheBufferAloneAtEveryStage) {
  for (const bool put : {true, false}) {
    for (const bool registered : {true, false}) {
      bool jammed = true;
      for (uint64_t nth = 1; jammed && !HasFailure(); ++nth) {
        SCOPED_TRACE(concat(put ? "put" : "get", registered ? " registered" : "", " at ", nth));
        jammed = abort_at(nth, put, registered);
        EXPECT_TRUE(jammed || nth > 1);
        renew_device();
      }
    }
  }
}

std::vector<Variant> variants() {
  using namespace with;
  const Variant two = rails(2) + on::machine("devices2", on::two_rails());
  return {verbs(),
          verbs() + pinned() + two,
          verbs() + staged() + pull(),
          verbs() + staged() + push() + two,
          verbs() + staged() + copy(),
          verbs() + odd_pes_staged() + pull() + registration_leases(),
          verbs() + odd_pes_staged() + push() + depth(2) + on::infiniband()};
}

INSTANTIATE_TEST_SUITE_P(On, Faults, testing::ValuesIn(variants()), name_of);
INSTANTIATE_TEST_SUITE_P(On, Aborts, testing::ValuesIn(variants()), name_of);

}  // namespace
}  // namespace transom::test
