// A peer that is stopped in the middle of a rendezvous, and goes on after the origin has given up.
// The double cannot cross processes, so this needs a device.
#include <algorithm>
#include <csignal>
#include <optional>

#include "transport/checks.h"
#include "transport/child.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

constexpr size_t transfer = 500 * KiB;

// The first thread to touch this page stops the whole process, so the stop is sure to fall in the
// middle of the transfer.
std::span<std::byte> tripwire;

void stop_at(std::byte* page) {
  tripwire = {page, static_cast<size_t>(getpagesize())};
  std::signal(SIGSEGV, [](int /*signal*/) {
    std::signal(SIGSEGV, SIG_DFL);
    mprotect(tripwire.data(), tripwire.size(), PROT_READ | PROT_WRITE);
    raise(SIGSTOP);
  });
  mprotect(tripwire.data(), tripwire.size(), PROT_NONE);
}

void commit_heap(Pe& pe) {
  pe.local().prepare_growth(SegmentId::heap, {0, 2 * MiB});
  pe.local().commit_growth(SegmentId::heap, {0, 2 * MiB});
}

// PE 1 is a process of its own, which stops half way through PE 0's transfer.
class StoppedPeer : public VariantTest {
 protected:
  static constexpr std::byte reused{0};  // no pattern has this byte

  void play_target() {
    Pe target(board_, 1, GetParam().configure);
    commit_heap(target);
    const std::span<std::byte> heap = target.heap(0, transfer);
    fill(heap, 1);
    stop_at(&heap[256 * KiB]);
    board_.barrier();
    ASSERT_TRUE(eventually([&] { return !target.failure().empty(); }));
    EXPECT_TRUE(eventually([&] {
      return target.count(Counter::leases_granted) == target.count(Counter::leases_revoked);
    }));
    EXPECT_EQ(std::count(heap.begin(), heap.end(), reused), 0) << "it read the reused buffer";
  }

  void start_and_stop(bool put) {
    origin_.emplace(board_, 0, GetParam().configure);
    commit_heap(*origin_);
    origin_->local().register_buffer(buffer_.range(), false);
    board_.barrier();
    Context& context = origin_->context();
    if (put) {
      context.put(in_heap(0), buffer_.data(), transfer, 1, Mode::nonblocking);
    } else {
      context.get(buffer_.data(), in_heap(0), transfer, 1, Mode::nonblocking);
    }
    ASSERT_TRUE(peer_.stopped());
  }

  void abandon() {
    origin_->local().abandon(1, "it took too long");
    EXPECT_TRUE(mentions(error_of([&] { origin_->context().quiet(); }), "it took too long"));
    EXPECT_EQ(origin_->count(Counter::leases_granted), origin_->count(Counter::leases_revoked));
  }

  void expect_safe_reuse() {
    std::fill_n(buffer_.data(), transfer, reused);
    peer_.resume();
    EXPECT_TRUE(peer_.passed());
    EXPECT_TRUE(same(buffer_.range(), std::vector(transfer, reused)));
  }

  Board board_{2};
  Child peer_{[this] { play_target(); }};
  Mapping buffer_ = map_pattern(transfer, 2);
  std::optional<Pe> origin_;
};

TEST_P(StoppedPeer, CannotReadTheSourceOfAnAbortedPut) {
  ASSERT_NO_FATAL_FAILURE(start_and_stop(true));
  abandon();
  expect_safe_reuse();
}

TEST_P(StoppedPeer, CannotWriteTheBufferOfAnAbortedGet) {
  ASSERT_NO_FATAL_FAILURE(start_and_stop(false));
  abandon();
  expect_safe_reuse();
}

INSTANTIATE_TEST_SUITE_P(On, StoppedPeer, testing::ValuesIn(platform::rendezvous_variants()),
                         name_of);

}  // namespace
}  // namespace transom::test
