// A scan follows rank order, so its lower level is the run: members of one host with consecutive
// ranks. One member, the speaker, represents each run in the scan between runs. The speaker is the
// last member for an inclusive scan and the first for an exclusive one, because the result of the
// scan between runs is then already that member's own result.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/slice_reader.h"
#include "rma/context.h"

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
void scan_in_round(const Scan& scan, const std::byte* source) {
  Group& group = scan.group;
  const auto rank = static_cast<size_t>(group.rank());
  SyncValue all;
  assemble(group, {all.data(), static_cast<size_t>(group.size()) * scan.size},
           {rank * scan.size, scan.size}, source);
  const size_t terms = scan.inclusive() ? rank + 1 : rank;
  if (terms == 0) std::memset(all.data(), 0, scan.size);
  for (size_t term = 1; term < terms; ++term) {
    scan.add(all.data(), all.data(), all.data() + term * scan.size, scan.size);
  }
  copy_value(group.own(scan.dest), all.data(), scan.size);
}

// Scans dest in place, in a logarithmic number of steps. Call this right after a round.
template <class PeOf>
void scan_by_relay(const Scan& scan, int party, int count, PeOf&& pe_of) {
  std::byte* landing = scan.group.own(scan.dest);
  const Scratch scratch(2 * scan.size);
  std::byte* with_own = scratch.data();
  std::byte* without_own = scratch.data() + scan.size;
  std::memcpy(with_own, landing, scan.size);
  std::memset(without_own, 0, scan.size);
  for (int step = 0; step < doubling_steps(count); ++step) {
    const Hop hop = prefix_hop(party, count, step);
    scan.group.sync_buffer().relay(step, between_pes(hop, pe_of), {with_own, scan.size}, scan.dest);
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
void scan_slice(const Scan& scan, Address source, std::span<const int> pes, int party,
                FirstGets first) {
  const Slice slice = slice_of(scan.size, party, static_cast<int>(pes.size()));
  SliceReader reader(scan.group, pes, source, slice);
  const Scratch scratch(2 * reader.largest_block());
  std::byte* before = scratch.data();
  std::byte* sum = scratch.data() + reader.largest_block();
  while (reader.advance()) {
    const auto [offset, size] = reader.block();
    std::memcpy(sum, reader.read(0), size);
    if (scan.inclusive()) store(scan.group, scan.dest + offset, sum, size, pes[0]);
    for (size_t index = 1; index < pes.size(); ++index) {
      std::swap(before, sum);
      scan.add(sum, before, reader.read(index), size);
      store(scan.group, scan.dest + offset, scan.inclusive() ? sum : before, size, pes[index]);
    }
    if (scan.inclusive()) continue;
    if (first == FirstGets::zero) std::memset(sum, 0, size);
    store(scan.group, scan.dest + offset, sum, size, pes[0]);
  }
  scan.group.context().quiet();
}

// Adds one slice of dest on pes[0] to dest on each of the other `pes`.
void add_carry(const Scan& scan, std::span<const int> pes, Slice slice) {
  SliceReader reader(scan.group, pes, scan.dest, slice);
  const Scratch carry(reader.largest_block());
  const Scratch sum(reader.largest_block());
  while (reader.advance()) {
    const auto [offset, size] = reader.block();
    std::memcpy(carry.data(), reader.read(0), size);
    for (size_t index = 1; index < pes.size(); ++index) {
      scan.add(sum.data(), carry.data(), reader.read(index), size);
      store(scan.group, scan.dest + offset, sum.data(), size, pes[index]);
    }
  }
  scan.group.context().quiet();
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

  // Scans within the run, and leaves the run's total with its speaker.
  void scan_within(Address source) const {
    scan_slice(scan_, source, pes_, place_, count() == 1 ? FirstGets::zero : FirstGets::total);
  }

  void scan_between() const {
    if (group_.pe() != representative(own_)) return;
    if (!is_large(scan_.size, count())) {
      return scan_by_relay(scan_, own_, count(), [this](int run) { return representative(run); });
    }
    std::vector<int> representatives;
    representatives.reserve(starts_.size());
    for (int run = 0; run < count(); ++run) representatives.push_back(representative(run));
    scan_slice(scan_, scan_.dest, representatives, own_, FirstGets::zero);
  }

  // Adds the sum of the earlier runs to every member but the speaker, which already has it.
  void add_earlier_runs() const {
    if (own_ == 0 || pes_.size() == 1) return;
    std::vector<int> pes(pes_.begin(), pes_.end());
    if (scan_.inclusive()) {
      pes.pop_back();
      pes.insert(pes.begin(), representative(own_ - 1));
    }
    add_carry(scan_, pes, slice_of(scan_.size, place_, static_cast<int>(pes_.size())));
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

}  // namespace

void scan(Group& group, Address dest, Address source, size_t size, Combine add, ScanKind kind) {
  const Scan scan{group, dest, size, add, kind};
  if (on_gpu(dest) || on_gpu(source)) {
    group.sync();
    scan_slice(scan, source, group.members().world_pes(), group.rank(), FirstGets::zero);
    return group.sync();
  }
  if (size <= group.sync_buffer().capacity() / static_cast<size_t>(group.size())) {
    return scan_in_round(scan, group.own(source));
  }
  const Runs runs(scan);
  group.sync_buffer().enter_host();
  runs.scan_within(source);
  group.sync();
  if (runs.count() == 1) return;
  runs.scan_between();
  group.sync();
  if (runs.count() == group.size()) return;
  runs.add_earlier_runs();
  group.sync();
}

uint64_t sum_before(Group& group, uint64_t value) {
  const Scan scan{group, group.sync_buffer().spare_word(), sizeof value,
                  kernel_for({ReduceOp::sum, Element::uint64}), ScanKind::exclusive};
  std::byte* word = group.own(scan.dest);
  std::memcpy(word, &value, sizeof value);
  scan_by_relay(scan, group.rank(), group.size(), [&](int rank) { return group.world_pe(rank); });
  const auto sum = load_unaligned<uint64_t>(word);
  std::memset(word, 0, sizeof sum);
  return sum;
}

}  // namespace transom
