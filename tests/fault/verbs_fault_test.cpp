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
    job[0].local().register_buffer(buffer_.range(), false);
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
    const bool grew = (*job)[0].local().memory()[SegmentId::heap].size() > 2 * MiB;
    // The target may be lending a slot just now, which it counts only afterwards.
    const size_t keys = lasting_keys + (grew ? grown_pieces : 0);
    EXPECT_TRUE(eventually([&] { return verbs_double::remote_keys() <= keys; }));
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

enum class Ending : uint8_t { origin_gives_up, target_ends, device_dies };

class Aborts : public Faults {
 protected:
  void at_every_stage(Ending ending) {
    for (const bool put : {true, false}) {
      for (const bool registered : {true, false}) {
        bool jammed = true;
        for (uint64_t nth = 1; jammed && !HasFailure(); ++nth) {
          SCOPED_TRACE(concat(put ? "put" : "get", registered ? " registered" : "", " at ", nth));
          jammed = abort_at(nth, ending, put, registered);
          EXPECT_TRUE(jammed || nth > 1);
          renew_device();
        }
      }
    }
  }

 private:
  // Jams the network at the transfer's nth work request. Returns whether it had that many.
  bool abort_at(uint64_t nth, Ending ending, bool put, bool registered) {
    Job job = start(ending == Ending::origin_gives_up ? 3 : 2);
    if (registered) job[0].local().register_buffer(buffer_.range(), false);
    fill(job[1].heap(0, transfer), 1);
    job[0].context().get(buffer_.data(), in_heap(0), transfer, 1, Mode::blocking);
    job.expect_no_leases();
    const size_t lasting_keys = verbs_double::remote_keys();

    verbs_double::stall(nth);
    std::atomic<bool> returned = false;
    std::thread origin([&] {
      transfer_and_reuse(job[0], put);
      returned = true;
    });
    EXPECT_TRUE(eventually([&] { return returned || verbs_double::has_stalled(); }));
    const bool jammed = verbs_double::has_stalled();
    switch (ending) {
      case Ending::origin_gives_up: job[0].local().abandon(1, "PE 1 took too long"); break;
      case Ending::target_ends: job.destroy(1); break;
      case Ending::device_dies: verbs_double::break_devices(); break;
    }
    origin.join();

    verbs_double::resume();
    Pe& bystander = job[ending == Ending::origin_gives_up ? 1 : 0];
    EXPECT_TRUE(eventually([&] { return !bystander.failure().empty(); }));
    // Until the target knows too, it may lend a slot for an offer that it still holds.
    if (ending == Ending::device_dies) {
      EXPECT_TRUE(eventually([&] { return !job[1].failure().empty(); }));
    }
    job.expect_no_leases();
    EXPECT_LE(verbs_double::remote_keys(), lasting_keys);
    EXPECT_TRUE(same(buffer_.range(), std::vector(transfer, reused)));
    if (ending == Ending::origin_gives_up) expect_others_served(job);
    return jammed;
  }

  // With or without an error, the buffer is the caller's again when quiet returns.
  void transfer_and_reuse(Pe& origin, bool put) {
    Context& context = origin.context();
    error_of([&] {
      put ? context.put(in_heap(0), buffer_.data(), transfer, 1, Mode::nonblocking)
          : context.get(buffer_.data(), in_heap(0), transfer, 1, Mode::nonblocking);
    });
    error_of([&] { context.quiet(); });
    EXPECT_EQ(origin.count(Counter::leases_granted), origin.count(Counter::leases_revoked));
    std::fill_n(buffer_.data(), transfer, reused);
  }

  // Both PEs have their staging slots and leases back, and PE 1 has nothing of the reused buffer.
  void expect_others_served(Job& job) {
    const auto context = job[0].local().open_context(false);
    fill(buffer_.range(), 2);
    context->put(in_heap(0), buffer_.data(), transfer, 2, Mode::blocking);
    context->quiet();
    EXPECT_TRUE(holds(job[2].heap(0, transfer), 2));
    job[2].context().get(buffer_.data(), in_heap(0), transfer, 1, Mode::blocking);
    EXPECT_TRUE(holds(buffer_.range(), 1));
  }
};

TEST_P(Aborts, TheOriginGivesUpAtEveryStage) { at_every_stage(Ending::origin_gives_up); }
TEST_P(Aborts, TheTargetEndsWithLeasesLiveAtEveryStage) { at_every_stage(Ending::target_ends); }
TEST_P(Aborts, TheDeviceDiesAtEveryStage) { at_every_stage(Ending::device_dies); }

std::vector<Variant> variants() {
  using namespace with;
  // The depth is also how many receives are posted at the start, each of which is failed in turn.
  const Variant quick = verbs() + quick_retries();
  const Variant base = quick + depth(8);
  return {base,
          base + pinned() + on::both_rails(),
          base + staged() + pull(),
          base + staged() + push() + on::both_rails(),
          base + staged() + copy(),
          base + odd_pes_staged() + pull() + registration_leases(),
          quick + depth(2) + odd_pes_staged() + push() + on::infiniband()};
}

INSTANTIATE_TEST_SUITE_P(On, Faults, testing::ValuesIn(variants()), name_of);
INSTANTIATE_TEST_SUITE_P(On, Aborts, testing::ValuesIn(variants()), name_of);

}  // namespace
}  // namespace transom::test
