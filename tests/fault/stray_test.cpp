// Callers that are not of the job get nothing, and the job does not notice them.
#include <atomic>
#include <thread>

#include "base/random.h"
#include "control/control_plane.h"
#include "fault/caller.h"
#include "transport/checks.h"
#include "transport/child.h"
#include "transport/setup.h"
#include "transport/socket/dialer.h"
#include "transport/socket/listener.h"

namespace transom::test {
namespace {

using namespace std::chrono_literals;

constexpr auto memory = static_cast<uint32_t>(ControlKind::memory);
constexpr Secret secret{1, 2};
constexpr Secret another_secret{1, 3};
constexpr Caller::Remains nothing{};

class Strays : public VariantTest {
 protected:
  // The first connection of each PE is made here, so with the strays in place.
  void expect_undisturbed() {
    job_.on_all([&](Pe& pe) {
      const int peer = 1 - pe.number();
      const std::vector<std::byte> data = pattern(100 * KiB, static_cast<uint64_t>(peer));
      pe.context().put(in_heap(0), data.data(), data.size(), peer, Mode::blocking);
      pe.context().quiet();
      EXPECT_TRUE(same(job_[peer].heap(0, data.size()), data));
    });
    job_.finish();
  }

  Job job_ = start(2);
  std::vector<SocketAddress> listeners_ = own_listeners();
};

TEST_P(Strays, FindATcpPortOnlyWhenTcpIsForced) {
  size_t ports = 0;
  for (const SocketAddress& address : listeners_) ports += address.family() == AF_UNIX ? 0 : 1;
  EXPECT_EQ(listeners_.size() - ports, 2U);
  EXPECT_EQ(ports, job_[0].settings().transports.shm ? 0U : 2U);
  expect_undisturbed();
}

TEST_P(Strays, WithAWrongSecretOrGarbageAreDropped) {
  for (const SocketAddress& address : listeners_) {
    for (const ControlKind kind :
         {ControlKind::socket, ControlKind::memory, ControlKind::log_once, ControlKind::exit}) {
      for (const int to : {0, 1}) {
        const Caller caller(address);
        caller.introduce({.kind = static_cast<uint32_t>(kind), .from = 1 - to, .to = to}, {});
        EXPECT_EQ(caller.drain(), nothing);
      }
    }
    for (const size_t size : {sizeof(Hello), 64 * KiB}) {
      const Caller caller(address);
      caller.greeting();
      caller.send(pattern(size, size));
      EXPECT_EQ(caller.drain(), nothing);
    }
    Caller(address).send(pattern(3, 0));
  }
  expect_undisturbed();
}

TEST_P(Strays, ThatKeepSilentHoldNothingUpAndAreDroppedInTime) {
  std::vector<Caller> silent;
  for (const SocketAddress& address : listeners_) {
    for (int i = 0; i < 100; ++i) silent.emplace_back(address).greeting();
    silent.back().send(pattern(sizeof(Hello) - 1, 0));
  }
  uint64_t word = 1;
  job_[0].context().get(&word, in_heap(0), sizeof word, 1, Mode::blocking);
  EXPECT_EQ(word, 0U);
  for (const Caller& caller : silent) EXPECT_EQ(caller.drain(), nothing);
  expect_undisturbed();
}

TEST_P(Strays, OfAnotherJobAreTurnedAway) {
  for (const SocketAddress& address : listeners_) {
    Dialer dialer({address}, another_secret, {.kind = memory, .from = 1, .to = 0}, 200ms);
    EXPECT_NE(error_of([&] { dialer.wait(); }), "");
  }
  expect_undisturbed();
}

Variant any_transport() {
  return {"default", [](Settings& settings, int /*pe*/) { settings.transports.verbs = false; }};
}

INSTANTIATE_TEST_SUITE_P(On, Strays, testing::Values(any_transport(), with::tcp()), name_of);

// PE 0 of 2 with a secret that the test knows. It gives a descriptor to whoever gets through.
class Door : public CleanTest {
 protected:
  // Listens for as long as `visit` runs, and returns how many got through.
  int serve(const std::function<void()>& visit) {
    int admitted = 0;
    const Listener listener(poller_, std::move(socket_), {0, 2, secret}, {},
                            [&](IncomingConnection incoming) {
                              ++admitted;
                              incoming.answer(Verdict::yes, std::array{STDIN_FILENO});
                            });
    std::atomic<bool> done = false;
    std::thread service([&] {
      for (; !done; poller_.poll()) Sleeper(poller_).sleep(1ms, {-1, -1});
    });
    EXPECT_EQ(error_of(visit), "");
    done = true;
    service.join();
    return admitted;
  }

  Poller poller_;
  std::string name_ = concat("transom-test-", random_word());
  Descriptor socket_ = listen_unix(name_);
  SocketAddress address_{name_};
};

TEST_F(Door, AdmitsOnlyAFreshProofOfTheRightVersionFromAPeer) {
  const int admitted = serve([&] {
    const Caller peer(address_);
    const Hello overheard = peer.introduce({.from = 1}, secret);
    EXPECT_EQ(peer.drain(), (Caller::Remains{sizeof(Welcome), 1}));

    const Caller replayer(address_);
    replayer.greeting();
    replayer.send(bytes_of(overheard));
    EXPECT_EQ(replayer.drain(), nothing);

    for (const Hello& hello : {Hello{.version = protocol_version + 1, .from = 1}, Hello{.from = 0},
                               Hello{.from = 2}, Hello{.from = -1}, Hello{.from = 1, .to = 1}}) {
      const Caller caller(address_);
      caller.introduce(hello, secret);
      EXPECT_EQ(caller.drain(), nothing);
    }
  });
  EXPECT_EQ(admitted, 1);
}

TEST_F(Door, GivesAnotherUserNothingEvenForTheSecret) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  Child other([&] {
    ASSERT_EQ(setuid(65534), 0);
    Dialer dialer({address_}, secret, {.kind = memory, .from = 1}, 200ms);
    EXPECT_NE(error_of([&] { dialer.wait(); }), "");
    EXPECT_EQ(Caller(address_).drain(), nothing);
  });
  EXPECT_EQ(serve([&] { EXPECT_TRUE(other.passed()); }), 0);
}

TEST_F(Door, IsNotTrustedByACallerUnlessItProvesTheSecretToo) {
  Dialer dialer({address_}, secret, {.from = 1}, 60s);
  EXPECT_FALSE(dialer.step());
  const Descriptor impostor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ASSERT_TRUE(send_record(impostor, bytes_of(Greeting{})));
  EXPECT_FALSE(dialer.step());
  Hello hello;
  ASSERT_EQ(recv(impostor.get(), &hello, sizeof hello, MSG_WAITALL), ssize_t{sizeof hello});
  ASSERT_TRUE(send_record(
      impostor, bytes_of(Welcome{Verdict::yes, proof_of(another_secret, hello, Verdict::yes)})));
  EXPECT_TRUE(mentions(error_of([&] { dialer.wait(); }), "not of this job"));
}

}  // namespace
}  // namespace transom::test
