// Collectives are tasks. One thread advances those of all PEs in turn here, so a step that waited
// for another PE would wait for ever.
#include <list>
#include <numeric>

#include "collective/collective.h"
#include "transport/contract.h"
#include "transport/member.h"
#include "transport/pause.h"

namespace transom::test {
namespace {

constexpr int members = 3;
constexpr size_t dest_offset = 1 * MiB;

uint64_t source_word(size_t pe, size_t index) { return 1'000'000 * (pe + 1) + index; }

// Expects `expected(pe, index)` in the first `count` words of each member's dest.
void run_in_turns(std::list<Member>& all, const std::function<Async<>(Member&)>& start,
                  size_t count, const std::function<uint64_t(size_t, size_t)>& expected) {
  std::list<Async<>> tasks;
  for (Member& member : all) {
    std::ranges::fill(member.words(dest_offset, count), 0);
    member.group.begin({1});
    tasks.push_back(start(member));
  }
  while (!tasks.empty()) {
    for (Member& member : all) member.pe.local().progress().poll();
    tasks.remove_if([](const Async<>& each) {
      return each.task() == nullptr || each.task()->advance() == Task::Status::finished;
    });
    sched_yield();
  }
  for (const Member& member : all) {
    const std::span dest = member.words(dest_offset, count);
    for (size_t index = 0; index < count; ++index) {
      ASSERT_EQ(dest[index], expected(member.pe.number(), index)) << "word " << index;
    }
  }
}

TEST_P(Contract, OneThreadCanAdvanceTheCollectivesOfAllPes) {
  Job job = start(members);
  std::list<Member> all;
  for (int pe = 0; pe < members; ++pe) {
    const std::span source = all.emplace_back(job[pe]).words(0, dest_offset / 8);
    std::iota(source.begin(), source.end(), source_word(pe, 0));
  }
  const Address from = in_heap(0);
  const Address to = in_heap(dest_offset);
  const Operation add{ReduceOp::sum, Element::uint64};
  const auto sum_of = [](size_t pes, size_t index) {
    return 1'000'000 * pes * (pes + 1) / 2 + pes * index;
  };

  // In one round, in whole messages, and in blocks that wait for their receiver.
  for (const size_t count : {1, 1500, 40'000}) {
    SCOPED_TRACE(count);
    const size_t size = 8 * count;
    run_in_turns(
        all, [&](Member& m) { return broadcast(m.group, to, from, size, 1, RootDest::written); },
        count, [](size_t, size_t index) { return source_word(1, index); });
    run_in_turns(
        all, [&](Member& m) { return reduce(m.group, to, from, size, add); }, count,
        [&](size_t, size_t index) { return sum_of(members, index); });
    run_in_turns(
        all,
        [&](Member& m) { return scan(m.group, to, from, size, add.element, ScanKind::inclusive); },
        count, [&](size_t pe, size_t index) { return sum_of(pe + 1, index); });
    run_in_turns(
        all, [&](Member& m) { return alltoall(m.group, to, from, Spacing::dense(size)); },
        members * count,
        [&](size_t pe, size_t index) {
          return source_word(index / count, pe * count + index % count);
        });
    run_in_turns(
        all,
        [&](Member& m) {
          return collect(
              m.group, [to](size_t) { return to; }, from, size);
        },
        members * count,
        [&](size_t, size_t index) { return source_word(index / count, index % count); });
  }
  all.clear();
  job.finish();
}

TEST_P(Contract, AGroupThatIsNotAdvancedHoldsUpNoOther) {
  Job job = start(2);
  const std::vector<std::byte> data = pattern(large(), 1);
  std::vector<std::byte> back(large());
  const Members both(Triplet{0, 1, 2});
  Transfers neglected(job[0].context(), job[0].local().progress(), both);
  Transfers other(job[0].context(), job[0].local().progress(), both);
  Progress& progress = job[0].local().progress();
  wait_for(progress, neglected.put(in_heap(0), data.data(), data.size(), 1, Mode::nonblocking));
  const Async<> quiet = neglected.quiet();
  job[0].context().fence();
  wait_for(progress, other.get(back.data(), in_heap(0), back.size(), 1, Mode::blocking));
  EXPECT_TRUE(same(back, data));
  wait_for(progress, quiet);
  job.finish();
}

TEST_P(Contract, AGroupDoesNotWaitForAPeOutsideIt) {
  Job job = start(3);
  const std::vector<std::byte> data = pattern(1000, 1);
  const Members first_two(Triplet{0, 1, 2});
  Transfers transfers(job[0].context(), job[0].local().progress(), first_two);
  Progress& progress = job[0].local().progress();
  {
    const Pause outsider(job, 2);
    job[0].context().put(in_heap(0), data.data(), data.size(), 2, Mode::nonblocking);
    wait_for(progress, transfers.put(in_heap(0), data.data(), data.size(), 1, Mode::nonblocking));
    wait_for(progress, transfers.quiet());
    EXPECT_TRUE(same(job[1].heap(0, data.size()), data));
  }
  job[0].context().quiet();
  EXPECT_TRUE(same(job[2].heap(0, data.size()), data));
  job.finish();
}

}  // namespace
}  // namespace transom::test
