// A scan follows rank order, so its lower level is the run: members of one host with consecutive
// ranks. One member represents each run in the scan between runs. The representative is the
// last member for an inclusive scan and the first for an exclusive one, because the result of the
// scan between runs is then already that member's own result.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/slice_reader.h"

namespace transom {
namespace {

struct Scan {
  Group& group;
  Address dest;
  size_t size;
  Combine add;
  ScanKind kind;

  bool inclusive() const { return kind == ScanKind::inclusive; }
};

// Every member receives all the values in one round.
Async<> scan_in_round(Scan scan, const std::byte* source) {
  Group& group = scan.group;
  const auto rank = static_cast<size_t>(group.rank());
  co_await assemble(group, static_cast<size_t>(group.size()) * scan.size,
                    {rank * scan.size, scan.size}, source, {});
  std::byte* all = group.sync_buffer().value();
  const size_t terms = scan.inclusive() ? rank + 1 : rank;
  if (terms == 0) std::memset(all, 0, scan.size);
  for (size_t term = 1; term < terms; ++term) scan.add(all, all, all + term * scan.size, scan.size);
  copy_value(group.own(scan.dest), all, scan.size);
}

// Scans dest in place, in a logarithmic number of steps. Call this right after a round.
template <class PeOf>
Async<> scan_by_relay(const Scan& scan, int party, int count, const PeOf& pe_of) {
  std::byte* landing = scan.group.own(scan.dest);
  const Scratch scratch(2 * scan.size);
  std::byte* with_own = scratch.data();
  std::byte* without_own = scratch.data() + scan.size;
  std::memcpy(with_own, landing, scan.size);
  std::memset(without_own, 0, scan.size);
  for (int step = 0; step < doubling_steps(count); ++step) {
    const Hop hop = prefix_hop(party, count, step);
    co_await scan.group.sync_buffer().relay(step, between_pes(hop, pe_of), {with_own, scan.size},
                                            scan.dest);
    if (hop.from == Hop::nobody) continue;
    scan.add(with_own, landing, with_own, scan.size);
    if (step == 0) {
      std::memcpy(without_own, landing, scan.size);
    } else {
      scan.add(without_own, landing, without_own, scan.size);
    }
  }
  std::memcpy(landing, scan.inclusive() ? with_own : without_own, scan.size);
}

enum class FirstGets : uint8_t { zero, total };

// Each of `pes` scans one slice of all their sources; this PE is pes[party]. `first` says what
// pes[0] receives in an exclusive scan.
Async<> scan_slice(const Scan& scan, Address source, std::span<const int> pes, int party,
                   FirstGets first) {
  const Slice slice = slice_of(scan.size, party, static_cast<int>(pes.size()));
  SliceReader reader(scan.group, pes, source, slice);
  const Scratch scratch(2 * reader.largest_block());
  std::byte* before = scratch.data();
  std::byte* sum = scratch.data() + reader.largest_block();
  while (reader.advance()) {
    const size_t offset = reader.block().offset;
    const size_t size = reader.block().size;
    co_await reader.fetch(0);
    std::memcpy(sum, reader.read(0), size);
    if (scan.inclusive()) co_await store(scan.group, scan.dest + offset, sum, size, pes[0]);
    for (size_t index = 1; index < pes.size(); ++index) {
      std::swap(before, sum);
      co_await reader.fetch(index);
      scan.add(sum, before, reader.read(index), size);
      const std::byte* result = scan.inclusive() ? sum : before;
      co_await store(scan.group, scan.dest + offset, result, size, pes[index]);
    }
    if (scan.inclusive()) continue;
    if (first == FirstGets::zero) std::memset(sum, 0, size);
    co_await store(scan.group, scan.dest + offset, sum, size, pes[0]);
  }
  co_await scan.group.transfers().quiet();
}

// Adds one slice of dest on pes[0] to dest on each of the other `pes`.
Async<> add_carry(const Scan& scan, std::span<const int> pes, Slice slice) {
  SliceReader reader(scan.group, pes, scan.dest, slice);
  const Scratch carry(reader.largest_block());
  const Scratch sum(reader.largest_block());
  while (reader.advance()) {
    const size_t offset = reader.block().offset;
    const size_t size = reader.block().size;
    co_await reader.fetch(0);
    std::memcpy(carry.data(), reader.read(0), size);
    for (size_t index = 1; index < pes.size(); ++index) {
      co_await reader.fetch(index);
      scan.add(sum.data(), carry.data(), reader.read(index), size);
      co_await store(scan.group, scan.dest + offset, sum.data(), size, pes[index]);
    }
  }
  co_await scan.group.transfers().quiet();
}

class Runs {
 public:
  explicit Runs(const Scan& scan)
      : scan_(scan),
        group_(scan.group),
        starts_(group_.runs()),
        own_(static_cast<int>(std::ranges::upper_bound(starts_, group_.rank()) - starts_.begin()) -
             1),
        place_(group_.rank() - start(own_)),
        pes_(std::span(group_.layout().locals)
                 .subspan(static_cast<size_t>(group_.layout().place - place_),
                          static_cast<size_t>(start(own_ + 1) - start(own_)))) {}

  int count() const { return static_cast<int>(starts_.size()) - 1; }

  // Scans within the run, and leaves the run's total with its representative.
  Async<> scan_within(Address source) const {
    return scan_slice(scan_, source, pes_, place_,
                      count() == 1 ? FirstGets::zero : FirstGets::total);
  }

  Async<> scan_between() const {
    if (group_.pe() != representative(own_)) co_return;
    if (!is_large(scan_.size, count())) {
      const auto pe_of = [this](int run) { return representative(run); };
      co_await scan_by_relay(scan_, own_, count(), pe_of);
      co_return;
    }
    std::vector<int> representatives;
    representatives.reserve(starts_.size());
    for (int run = 0; run < count(); ++run) representatives.push_back(representative(run));
    co_await scan_slice(scan_, scan_.dest, representatives, own_, FirstGets::zero);
  }

  // Adds the sum of the earlier runs to every member but the representative, which already has it.
  Async<> add_earlier_runs() const {
    if (own_ == 0 || pes_.size() == 1) co_return;
    std::vector<int> pes(pes_.begin(), pes_.end());
    if (scan_.inclusive()) {
      pes.pop_back();
      pes.insert(pes.begin(), representative(own_ - 1));
    }
    co_await add_carry(scan_, pes, slice_of(scan_.size, place_, static_cast<int>(pes_.size())));
  }

 private:
  int start(int run) const { return starts_[static_cast<size_t>(run)]; }

  int representative(int run) const {
    return group_.world_pe(scan_.inclusive() ? start(run + 1) - 1 : start(run));
  }

  const Scan& scan_;
  Group& group_;
  std::span<const int> starts_;
  int own_;                   // this PE's run
  int place_;                 // this PE's index in the run
  std::span<const int> pes_;  // the run's members
};

Async<> scan_on_gpu(Scan scan, Address source) {
  const std::vector<int> pes = scan.group.members().world_pes();
  co_await scan.group.sync();
  co_await scan_slice(scan, source, pes, scan.group.rank(), FirstGets::zero);
  co_await scan.group.sync();
}

Async<> scan_large(Scan scan, Address source) {
  Group& group = scan.group;
  const Runs runs(scan);
  co_await group.sync_buffer().enter_host();
  co_await runs.scan_within(source);
  co_await group.sync();
  if (runs.count() == 1) co_return;
  co_await runs.scan_between();
  co_await group.sync();
  if (runs.count() == group.size()) co_return;
  co_await runs.add_earlier_runs();
  co_await group.sync();
}

}  // namespace

Async<> scan(Group& group, Address dest, Address source, size_t size, Combine add, ScanKind kind) {
  const Scan scan{group, dest, size, add, kind};
  if (on_gpu(dest) || on_gpu(source)) return scan_on_gpu(scan, source);
  if (size <= group.sync_buffer().capacity() / static_cast<size_t>(group.size())) {
    return scan_in_round(scan, group.own(source));
  }
  return scan_large(scan, source);
}

Async<uint64_t> sum_before(Group& group, uint64_t value) {
  const Scan scan{group, group.sync_buffer().spare_word(), sizeof value,
                  kernel_for({ReduceOp::sum, Element::uint64}), ScanKind::exclusive};
  std::byte* word = group.own(scan.dest);
  std::memcpy(word, &value, sizeof value);
  const auto pe_of = [&group](int rank) { return group.world_pe(rank); };
  co_await scan_by_relay(scan, group.rank(), group.size(), pe_of);
  const auto sum = load_unaligned<uint64_t>(word);
  std::memset(word, 0, sizeof sum);
  co_return sum;
}

}  // namespace transom
