// What a lent key opens, and when it stops doing so. The borrower here plays by no protocol.
#include <sched.h>

#include <deque>

#include "transport/lending.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

constexpr size_t lent_offset = 4 * KiB + 3;
constexpr size_t lent_size = 1000;
constexpr uint64_t lenders_seed = 1;
constexpr uint64_t borrowers_seed = 2;

class Leases : public VariantTest {
 protected:
  void await(const std::function<bool()>& done) {
    ASSERT_TRUE(eventually([&] {
      lender_.poll();
      borrower_.poll();
      return done();
    }));
  }

  std::span<std::byte> lent() const {
    return lender_.memory.range().subspan(lent_offset, lent_size);
  }

  BothEnds& connect() { return connections_.emplace_back(lender_, borrower_); }

  LentPlace grant(Lease& lease, BothEnds& connection, Right right) {
    lease.grant(*connection.lenders, 0, lender_.region, lent(), right);
    await([&] { return lease.ready(); });
    return lease.place();
  }

  void revoke(Lease& lease) {
    await([&] { return lease.revoke(); });
  }

  // Whether the lender's NIC let the borrower in.
  bool use(BothEnds& connection, const LentPlace& place, Right right, size_t size = lent_size) {
    Completion completion;
    const std::span<std::byte> local = borrower_.memory.range().first(size);
    const unsigned notices = connection.lenders_inbox.notices;
    const auto kind = right == Right::read ? RdmaRequest::Kind::get : RdmaRequest::Kind::put;
    connection.borrowers->post(place.request(kind, local, *borrower_.region, completion));
    // A lender that polls stops its queue pair at the first error. Soft-RoCE shows that error
    // before it sends its refusal, and would then send none.
    EXPECT_TRUE(eventually([&] {
      borrower_.poll();
      return completion.pending == 0;
    }));
    if (right == Right::write && !completion.failed) {
      await([&] { return connection.lenders_inbox.notices > notices; });
    }
    return !completion.failed;
  }

  void expect_refused(BothEnds& connection, const LentPlace& place, Right right,
                      size_t size = lent_size) {
    fill(lender_.memory.range(), lenders_seed);
    fill(borrower_.memory.range(), borrowers_seed);
    ASSERT_FALSE(use(connection, place, right, size));
    await([&] { return !connection.borrowers_inbox.cause.empty(); });
    EXPECT_TRUE(mentions(connection.borrowers_inbox.cause, "remote access error"));
    EXPECT_TRUE(holds(lender_.memory.range(), lenders_seed));
    EXPECT_TRUE(holds(borrower_.memory.range(), borrowers_seed));
  }

  Side lender_{with::verbs() + GetParam(), lenders_seed};
  Side borrower_{with::verbs() + GetParam(), borrowers_seed};
  std::deque<BothEnds> connections_;
  std::unique_ptr<Lease> lease_ = lender_.transport->make_lease();
};

TEST_P(Leases, ARevokedKeyIsRefusedWhileTheParentServesAnotherPeer) {
  BothEnds& bystander = connect();
  const auto bystanders_lease = lender_.transport->make_lease();
  const LentPlace bystanders_place = grant(*bystanders_lease, bystander, Right::read);
  for (const Right right : {Right::write, Right::read}) {
    BothEnds& connection = connect();
    const LentPlace place = grant(*lease_, connection, right);
    ASSERT_TRUE(use(connection, place, right));
    EXPECT_TRUE(same(lent(), borrower_.memory.range().first(lent_size)));
    revoke(*lease_);
    EXPECT_EQ(connection.lenders_inbox.cause + connection.borrowers_inbox.cause, "");
    expect_refused(connection, place, right);

    ASSERT_TRUE(use(bystander, bystanders_place, Right::read));
    EXPECT_TRUE(same(lent(), borrower_.memory.range().first(lent_size)));
  }
  revoke(*bystanders_lease);
  EXPECT_EQ(lender_.counters[Counter::leases_granted], 3U);
  EXPECT_EQ(lender_.counters[Counter::leases_revoked], 3U);
}

TEST_P(Leases, RefusesARightThatItDidNotGrant) {
  for (const Right right : {Right::read, Right::write}) {
    BothEnds& connection = connect();
    const LentPlace place = grant(*lease_, connection, right);
    expect_refused(connection, place, right == Right::read ? Right::write : Right::read);
    revoke(*lease_);
  }
}

TEST_P(Leases, RefusesAByteOutsideItsRange) {
  const bool exact =
      platform::checks_range_of_windows() || !lender_.transport->capabilities().windows;
  const std::span<std::byte> open = exact ? lent() : lender_.memory.range();
  const auto begin = reinterpret_cast<uintptr_t>(open.data());
  for (const Right right : {Right::read, Right::write}) {
    // Two bytes, of which one is inside.
    for (const uint64_t address : {begin - 1, begin + open.size() - 1}) {
      BothEnds& connection = connect();
      LentPlace place = grant(*lease_, connection, right);
      place.address = address;
      expect_refused(connection, place, right, 2);
      revoke(*lease_);
    }
  }
}

TEST_P(Leases, TheParentsOwnKeyOpensNothing) {
  const RemotePlace parent = lender_.region->remote();
  for (const Right right : {Right::read, Right::write}) {
    expect_refused(connect(), {parent.address, parent.keys[0], 0}, right);
  }
}

TEST_P(Leases, OneLeaseServesMoreLoansThanItsKeyHasTags) {
  BothEnds& connection = connect();
  const uint64_t registrations = lender_.counters[Counter::registrations];
  LentPlace before{};
  for (uint64_t loan = 0; loan < 300; ++loan) {
    fill(lent(), loan);
    const LentPlace place = grant(*lease_, connection, Right::read);
    ASSERT_NE(place.key, before.key);
    ASSERT_TRUE(use(connection, place, Right::read)) << loan;
    ASSERT_TRUE(holds(borrower_.memory.range().first(lent_size), loan));
    revoke(*lease_);
    before = place;
  }
  if (lender_.settings.leases == LeaseKind::window) {
    EXPECT_EQ(lender_.counters[Counter::registrations], registrations);
  }
  grant(*lease_, connection, Right::read);
  expect_refused(connection, before, Right::read);
}

TEST_P(Leases, OutlivesTheReleaseOfItsParent) {
  BothEnds& connection = connect();
  const LentPlace place = grant(*lease_, connection, Right::write);
  const std::weak_ptr<const MemoryRegion> parent = std::exchange(lender_.region, nullptr);
  ASSERT_TRUE(use(connection, place, Right::write));
  EXPECT_TRUE(holds(lent(), borrowers_seed));
  revoke(*lease_);
  EXPECT_TRUE(parent.expired());
  expect_refused(connection, place, Right::write);
}

TEST_P(Leases, DestroyingItKillsTheKey) {
  BothEnds& connection = connect();
  const LentPlace place = grant(*lease_, connection, Right::write);
  lease_.reset();
  expect_refused(connection, place, Right::write);
}

TEST_P(Leases, CanBeRevokedBeforeItIsReadyAndAfterACut) {
  BothEnds& connection = connect();
  lease_->grant(*connection.lenders, 0, lender_.region, lent(), Right::write);
  lease_->ready();  // it posts the bind
  const LentPlace place = lease_->place();
  revoke(*lease_);
  expect_refused(connection, place, Right::write);

  BothEnds& cut = connect();
  grant(*lease_, cut, Right::write);
  cut.lenders->close(Connection::Closing::by_polling);
  revoke(*lease_);
  BothEnds& next = connect();
  EXPECT_TRUE(use(next, grant(*lease_, next, Right::write), Right::write));
}

// When Soft-RoCE sends a message again it repeats a bind that is queued behind it, which then
// fails.
TEST_P(Leases, CanBeGrantedBehindAMessageThatFindsNoRoom) {
  BothEnds& connection = connect();
  const auto poll_lender_alone = [&](Clock::duration time) {
    for (const auto end = Clock::now() + time; Clock::now() < end; sched_yield()) {
      lender_.poll();
    }
  };
  // The first that does not complete has found the borrower's receive queue full.
  const iovec message{lender_.memory.data(), 1};
  size_t sent = 0;
  for (int tries = 0; tries < 50; ++tries) {
    if (lender_.counters[Counter::completions] == sent) {
      if (connection.lenders->send({&message, 1}) == 0) break;
      ++sent;
      tries = 0;
    }
    poll_lender_alone(std::chrono::milliseconds(1));
  }
  lease_->grant(*connection.lenders, 0, lender_.region, lent(), Right::read);
  lease_->ready();  // it posts the bind
  const LentPlace place = lease_->place();
  poll_lender_alone(std::chrono::milliseconds(50));
  await([&] { return lease_->ready(); });
  ASSERT_EQ(connection.lenders_inbox.cause, "");
  await([&] { return connection.borrowers_inbox.received == sent; });
  EXPECT_TRUE(use(connection, place, Right::read));
  revoke(*lease_);
}

TEST_P(Leases, LendsReadOnlyMemory) {
  BothEnds& connection = connect();
  const Mapping constants = map_pattern(lent_size, 7, PROT_READ);
  lease_->grant(
      *connection.lenders, 0,
      lender_.transport->register_memory(constants.range(), Access::source, Paging::pinned),
      constants.range(), Right::read);
  await([&] { return lease_->ready(); });
  const LentPlace place = lease_->place();
  ASSERT_TRUE(use(connection, place, Right::read));
  EXPECT_TRUE(holds(borrower_.memory.range().first(lent_size), 7));
  revoke(*lease_);
  expect_refused(connection, place, Right::read);
}

INSTANTIATE_TEST_SUITE_P(With, Leases, testing::ValuesIn(platform::lease_variants()), name_of);

}  // namespace
}  // namespace transom::test
