// How TCP connects, gathers small puts, and loses a peer.
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <thread>

#include "memory/mapping.h"
#include "progress/engine.h"
#include "transport/checks.h"
#include "transport/child.h"
#include "transport/platform.h"
#include "transport/setup.h"
#include "transport/socket/dialer.h"

namespace transom::test {
namespace {

using Tcp = CleanTest;
using namespace std::chrono_literals;

void put_word(Pe& from, int to, size_t offset, uint64_t value) {
  from.context().put(in_heap(offset), &value, sizeof value, to, Mode::blocking);
}

TEST_F(Tcp, ConnectsOnFirstUseAndOnceWhenBothEndsCallAtOnce) {
  constexpr int pes = 4;
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    Job job(pes, with::tcp().configure);
    EXPECT_EQ(job.total(Counter::connections), 0U);
    job.on_all([&](Pe& pe) {
      for (int distance = 1; distance < pes; ++distance) {
        const int peer = pe.number() ^ distance;
        const size_t offset = 8 * static_cast<size_t>(pe.number());
        job.barrier();
        put_word(pe, peer, offset, 7);
        pe.context().quiet();
        EXPECT_EQ(job[peer].word(offset), 7U);
      }
    });
    for (int pe = 0; pe < pes; ++pe) EXPECT_EQ(job[pe].count(Counter::connections), pes - 1U);
    job.finish();
  }
}

TEST_F(Tcp, SendsALonePutAtOnce) {
  Job job(2, with::tcp().configure);
  put_word(job[0], 1, 0, 1);
  job[0].context().quiet();
  {
    // Otherwise the progress thread might have the lock, and then it would be the one to send.
    const ProgressEngine::Access access(job[0].local().engine());
    const uint64_t sends = job[0].count(Counter::socket_sends);
    put_word(job[0], 1, 0, 2);
    EXPECT_EQ(job[0].count(Counter::socket_sends), sends + 1);
  }
  job.finish();
}

TEST_F(Tcp, ALonePutThatFindsTheLockTakenLeavesWithNoFurtherCall) {
  Job job(2, with::tcp().configure);
  put_word(job[0], 1, 0, 1);
  job[0].context().quiet();
  {
    const ProgressEngine::Access access(job[0].local().engine());
    const uint64_t sends = job[0].count(Counter::socket_sends);
    in_parallel(1, [&](int) { put_word(job[0], 1, 0, 2); });
    EXPECT_EQ(job[0].count(Counter::socket_sends), sends);
  }
  EXPECT_TRUE(eventually([&] { return job[1].word(0) == 2; }));
  job.finish();
}

TEST_F(Tcp, GathersAStreamOfPuts) {
  Job job(2, with::tcp().configure);
  put_word(job[0], 1, 0, 1);
  job[0].context().quiet();

  constexpr uint64_t puts = 100'000;
  const uint64_t sends = job[0].count(Counter::socket_sends);
  const auto start = Clock::now();
  for (uint64_t i = 1; i <= puts; ++i) put_word(job[0], 1, 8 * i, i);
  // Nothing is held for long, so a slow stream takes more sends.
  const auto deadlines =
      static_cast<uint64_t>((Clock::now() - start) / std::chrono::microseconds(50));
  // The last ones were held back, and nobody asks for them.
  EXPECT_TRUE(eventually([&] { return job[1].word(8 * puts) == puts; }));
  EXPECT_LT(job[0].count(Counter::socket_sends) - sends, puts / 100 + deadlines);
  job.finish();
}

TEST_F(Tcp, AThreadsOwnSocketFailsWithItsPeer) {
  Job job(2, with::tcp().configure);
  const auto own = job[0].local().open_context(false, ContextUser::one_thread);
  uint64_t word = 0;
  const auto get = [&] { own->get(&word, in_heap(0), sizeof word, 1, Mode::blocking); };
  get();
  EXPECT_EQ(job[0].count(Counter::connections), 2U);
  job.destroy(1);
  EXPECT_TRUE(mentions(error_of(get), "lost PE 1"));
}

TEST_F(Tcp, ContextsBeyondTheBudgetOfSocketsShareOne) {
  Job job(2, with::tcp().configure);
  std::vector<std::unique_ptr<Context>> contexts;
  for (uint64_t round = 1; round <= 150; ++round) {
    contexts.push_back(job[0].local().open_context(false, ContextUser::one_thread));
    contexts.back()->put(in_heap(0), &round, sizeof round, 1, Mode::blocking);
    contexts.back()->quiet();
    ASSERT_EQ(job[1].word(0), round);
  }
  EXPECT_LE(job[0].count(Counter::connections), 129U);
  contexts.clear();
  job.finish();
}

TEST_F(Tcp, MovesLargeTransfersWithoutStaging) {
  Job job(2, with::tcp().configure);
  std::vector<std::byte> buffer = pattern(MiB, 1);
  job[0].context().put(in_heap(0), buffer.data(), MiB, 1, Mode::blocking);
  job[0].context().quiet();
  fill(buffer, 2);
  job[0].context().get(buffer.data(), in_heap(0), MiB, 1, Mode::blocking);
  EXPECT_TRUE(holds(buffer, 1));
  EXPECT_EQ(job.total(Counter::staged_bytes) + job.total(Counter::bounce_bytes), 0U);
  job.finish();
}

TEST_F(Tcp, AnIdleServiceThreadStopsWaking) {
  Job job(2, with::tcp().configure);
  for (uint64_t i = 0; i < 100; ++i) put_word(job[0], 1, 0, i);
  job[0].context().quiet();
  const auto others_ran = [] {
    rusage process{};
    rusage thread{};
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_THREAD, &thread);
    return process.ru_nvcsw + process.ru_nivcsw - thread.ru_nvcsw - thread.ru_nivcsw;
  };
  // A sanitizer has a thread of its own, which wakes ten times a second.
  EXPECT_TRUE(eventually([&] {
    const long before = others_ran();
    std::this_thread::sleep_for(200ms);
    return others_ran() - before <= 3;
  }));
  job.finish();
}

TEST_F(Tcp, APeerThatVanishesIsNamedAndTheOthersAreStillServed) {
  Job job(3, with::tcp().configure);
  put_word(job[0], 1, 0, 1);
  job[0].context().quiet();
  job.destroy(1);
  EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
  EXPECT_TRUE(mentions(job[0].failure(), "PE 1"));
  for (const int survivor : {0, 2}) {
    uint64_t word = 0;
    const auto get = [&] { job[survivor].context().get(&word, in_heap(0), 8, 1, Mode::blocking); };
    EXPECT_TRUE(mentions(error_of(get), "PE 1"));
  }
  put_word(job[0], 2, 0, 5);
  job[0].context().quiet(2);
  EXPECT_EQ(job[2].word(0), 5U);
}

TEST_F(Tcp, APeWithABadBufferFailsItselfAndEvictsNobody) {
  for (const bool put : {true, false}) {
    Job job(3, with::tcp().configure);
    job.on_all([](Pe& pe) { pe.local().membership().opt_in(); });
    for (const int pe : {0, 1}) put_word(job[pe], 2, 0, 1);
    const Mapping forbidden = map_pattern(MiB, 1, PROT_READ);
    if (put) protect(forbidden.range(), PROT_NONE);
    // The end of the buffer, since the first bytes of a reply are copied with its header.
    if (!put) protect(forbidden.range().first(MiB / 2), PROT_READ | PROT_WRITE);
    const std::string error = error_of([&] {
      put ? job[0].context().put(in_heap(0), forbidden.data(), MiB, 1, Mode::blocking)
          : job[0].context().get(forbidden.data(), in_heap(0), MiB, 1, Mode::blocking);
    });
    EXPECT_TRUE(mentions(error, put ? "not readable" : "not writable"));
    EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
    EXPECT_TRUE(eventually([&] { return job[2].local().membership().any_failed(); }));
    put_word(job[2], 1, 0, 5);
    job[2].context().quiet(1);
    EXPECT_EQ(job[2].local().membership().failed_pes(), std::vector{0});
    EXPECT_EQ(job[1].failure(), "");
  }
}

// The listener does not answer, as that of a stopped process does not. It may get as far as its
// greeting, which the caller then answers in vain.
void call_a_host_that_falls_silent(bool greets) {
  const IpAddress loopback = IpAddress::from_v4({htonl(INADDR_LOOPBACK)});
  const Descriptor listener = listen_tcp(loopback, {});
  Dialer dialer({SocketAddress(loopback, SocketAddress(listener).port())}, {}, {}, 1s);
  dialer.be_patient();
  const auto step_for = [&](Clock::duration time) {
    return error_of([&] {
      for (const auto end = Clock::now() + time; Clock::now() < end; usleep(10'000)) dialer.step();
    });
  };
  ASSERT_EQ(step_for(1500ms), "");
  const Descriptor taken(greets ? accept(listener.get(), nullptr, nullptr) : -1);
  ASSERT_EQ(greets, taken && send_record(taken, bytes_of(Greeting{})));
  ifreq down{};
  std::string_view("lo").copy(down.ifr_name, IFNAMSIZ);
  ASSERT_EQ(ioctl(listener.get(), SIOCSIFFLAGS, &down), 0);
  EXPECT_TRUE(mentions(step_for(30s), "127.0.0.1 port"));
}

TEST_F(Tcp, APatientCallEndsWhenTheHostFallsSilent) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs a network of its own, which takes root";
  const auto call = [](bool greets) {
    ASSERT_TRUE(enter_private_network());
    call_a_host_that_falls_silent(greets);
  };
  Child before_greeting([&] { call(false); });
  Child after_greeting([&] { call(true); });
  EXPECT_TRUE(before_greeting.passed());
  EXPECT_TRUE(after_greeting.passed());
}

}  // namespace
}  // namespace transom::test
