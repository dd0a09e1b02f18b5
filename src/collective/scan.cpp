// A scan follows rank order, so its lower level is the run: members of one host with consecutive
// ranks. One member represents each run in the scan between runs.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "collective/collective.h"
#include "collective/gpu_arithmetic.h"
#include "collective/kernels.h"
#include "collective/slice_reader.h"

namespace transom {
namespace {

using ScanOf = Rounds::ScanOf;

struct Scan {
  Group& group;
  Address dest;
  size_t size;
  Combine add;
  ScanKind kind;

  bool inclusive() const { return kind == ScanKind::inclusive; }
  bool is_in_first_run() const { return group.rank() == group.layout().run().own; }
};

// Null stands for zeros.
void set_dest(const Scan& scan, const std::byte* value) {
  std::byte* dest = scan.group.own(scan.dest);
  if (value == nullptr) {
    std::memset(dest, 0, scan.size);
  } else if (value != dest) {
    copy_value(dest, value, scan.size);
  }
}

enum class FirstGets : uint8_t { zero, total };

// Each of `pes` scans one slice of all their sources; this PE is pes[party]. `first` says what
// pes[0] receives in an exclusive scan.
Async<> scan_slice(const Scan& scan, Address source, std::span<const int> pes, int party,
                   FirstGets first) {
  const Slice slice = slice_of(scan.size, party, static_cast<int>(pes.size()));
  SliceReader reader(scan.group, pes, source, slice);
  const Scratch scratch(2 * reader.largest_block());
  while (reader.advance()) {
    const Address to = scan.dest + reader.block().offset;
    const Blocks block = Blocks::of(reader.block().size);
    co_await reader.fetch(0);
    const std::byte* sum = reader.read(0);
    if (scan.inclusive()) co_await store(scan.group, to, sum, block, pes[0]);
    for (size_t index = 1; index < pes.size(); ++index) {
      const std::byte* before = sum;
      if (scan.inclusive() || index + 1 < pes.size() || first == FirstGets::total) {
        std::byte* next = scratch.data() + index % 2 * block.size;
        co_await reader.fetch(index);
        scan.add(next, before, reader.read(index), block.size);
        sum = next;
      }
      co_await store(scan.group, to, scan.inclusive() ? sum : before, block, pes[index]);
    }
    if (scan.inclusive()) continue;
    if (first == FirstGets::zero)
      sum = static_cast<std::byte*>(std::memset(scratch.data(), 0, block.size));
    co_await store(scan.group, to, sum, block, pes[0]);
  }
  co_await scan.group.transfers().quiet();
}

// Adds this member's slice of dest on `holder` to dest on each other member of the run.
Async<> add_carry(const Scan& scan, int holder) {
  const Parties run = scan.group.layout().run();
  std::vector<int> pes(run.pes.begin(), run.pes.end());
  std::iter_swap(pes.begin(), std::ranges::find(pes, holder));
  SliceReader reader(scan.group, pes, scan.dest, slice_of(scan.size, run.own, run.count()));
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
      co_await store(scan.group, scan.dest + offset, sum.data(), Blocks::of(size), pes[index]);
    }
  }
  co_await scan.group.transfers().quiet();
}

// For a group that is one run, or in which each member is one.
[[gnu::always_inline]] inline Async<> scan_in_one_round(const Scan& scan, Address source) {
  Group& group = scan.group;
  const ScanOf of{group.layout().runs() == 1 ? ScanOf::run : ScanOf::last_members,
                  scan.inclusive()};
  std::byte* dest = group.own(scan.dest);
  std::byte* sum = group.rounds().room_for(scan.size);
  std::byte* earlier = sum + scan.size;
  std::byte* spare = earlier + scan.size;
  if (scan.inclusive())
    return group.rounds().scan(of, {dest, group.own(source), scan.size}, earlier, spare, scan.add);
  if (group.rank() == 0) std::memset(earlier, 0, scan.size);
  Async<> round =
      group.rounds().scan(of, {sum, group.own(source), scan.size}, earlier, spare, scan.add);
  group.rounds().keep({dest, earlier, Blocks::of(scan.size)});
  return round;
}

bool has_one_level(const Group& group) {
  return group.layout().runs() == 1 || group.layout().runs() == group.size();
}

// All of it travels in messages, so no member waits for a later run.
Async<> scan_in_messages(const Scan& scan, Address source, ScanOf between) {
  Group& group = scan.group;
  const Parties run = group.layout().run();
  const int representative =
      between.parties == ScanOf::last_members ? run.pes.back() : run.pes.front();
  const size_t size = scan.size;
  const Scratch scratch(5 * size);
  std::byte* with_own = scratch.data();
  std::byte* without_own = with_own + size;
  std::byte* spare = without_own + size;
  std::byte* carry = spare + size;
  std::byte* sum = carry + size;
  co_await group.rounds().scan({ScanOf::run, true}, {with_own, group.own(source), size},
                               without_own, spare, scan.add);
  const std::byte* total = with_own;
  if (representative != run.pes.back()) {
    co_await group.rounds().spread(Among::run, run.pes.back(), {sum, with_own, size});
    total = sum;
  }
  if (group.pe() == representative)
    co_await group.rounds().scan(between, {sum, total, size}, carry, spare, scan.add);
  const std::byte* result = scan.inclusive() ? with_own : run.own > 0 ? without_own : nullptr;
  if (!scan.is_in_first_run()) {
    co_await group.rounds().spread(Among::run, representative, {carry, carry, size});
    if (result != nullptr) scan.add(carry, carry, result, size);
    result = carry;
  }
  set_dest(scan, result);
}

Async<> scan_small(Scan scan, Address source, bool syncs) {
  if (syncs) co_await scan.group.sync();
  if (has_one_level(scan.group)) {
    co_await scan_in_one_round(scan, source);
  } else {
    co_await scan_in_messages(scan, source, {ScanOf::last_members, false});
  }
}

// For a member that is a run by itself. It writes to dest directly where it can.
Async<> scan_piece_alone(const Scan& scan, Address source, ScanOf between, std::byte* room) {
  std::byte* dest = scan.group.own(scan.dest);
  const std::byte* own = scan.group.own(source);
  std::byte* earlier = scan.inclusive() || dest == own ? room + scan.size : dest;
  co_await scan.group.rounds().scan(between, {scan.inclusive() ? dest : room, own, scan.size},
                                    earlier, room + 2 * scan.size, scan.add);
  if (!scan.inclusive()) set_dest(scan, scan.is_in_first_run() ? nullptr : earlier);
}

// The scan within the run leaves its total in the representative's dest. That then lends its dest
// to the sum of the earlier runs, which all members add to theirs.
Async<> scan_piece(const Scan& scan, Address source, ScanOf between, std::byte* room) {
  Group& group = scan.group;
  const Parties run = group.layout().run();
  const int representative = scan.inclusive() ? run.pes.back() : run.pes.front();
  CommonArrays common(scan.dest, source);
  co_await common.sync(group, Among::run);
  if (!common) {
    co_await scan_in_messages(scan, source, between);
    co_return;
  }
  co_await scan_slice(scan, source, run.pes, run.own, FirstGets::total);
  co_await group.rounds().sync(Among::run);
  if (group.pe() == representative) {
    std::byte* carry = room + scan.size;
    co_await group.rounds().scan(between, {room, group.own(scan.dest), scan.size}, carry,
                                 carry + scan.size, scan.add);
    if (!scan.is_in_first_run()) {
      set_dest(scan, carry);
    } else if (!scan.inclusive()) {
      set_dest(scan, nullptr);
    }
  }
  if (scan.is_in_first_run()) co_return;
  co_await group.rounds().spread(Among::run, representative);
  co_await add_carry(scan, representative);
  co_await group.rounds().sync(Among::run);
  if (group.pe() == representative && scan.inclusive()) set_dest(scan, room);
}

// One run works on a piece while the next has the piece before.
Async<> scan_in_pieces(Scan scan, Address source, bool syncs) {
  constexpr size_t piece = 512 * KiB;
  static_assert(piece > Channel::eager_limit, "a sender must not get many pieces ahead");
  Group& group = scan.group;
  if (syncs) co_await group.sync();
  const ScanOf between{scan.inclusive() ? ScanOf::last_members : ScanOf::first_members,
                       scan.inclusive(),
                       scans_along_chain(group.layout().runs(), (scan.size - 1) / piece + 1)};
  const Scratch room(3 * std::min(piece, scan.size));
  const auto scan_next = group.layout().run().count() == 1 ? scan_piece_alone : scan_piece;
  for (size_t done = 0; done < scan.size; done += piece) {
    const Scan part{group, scan.dest + done, std::min(piece, scan.size - done), scan.add,
                    scan.kind};
    co_await scan_next(part, source + done, between, room.data());
    co_await group.pause_after(part.size);
  }
}

// For one host.
Async<> scan_in_slices(Scan scan, Address source) {
  const std::vector<int> pes = scan.group.members().world_pes();
  CommonArrays common(scan.dest, source);
  co_await common.sync(scan.group, Among::all);
  if (!common) {
    co_await scan_in_pieces(scan, source, false);
  } else {
    co_await scan_slice(scan, source, pes, scan.group.rank(), FirstGets::zero);
  }
  co_await scan.group.sync();
}

[[gnu::noinline]] Async<> scan_on_gpu(Scan scan, Address source, Element element) {
  Group& group = scan.group;
  co_await group.sync();
  const bool is_done =
      co_await scan_slice_on_gpu(group, scan.dest, source, scan.size, element, scan.kind);
  if (!is_done) {
    const std::vector<int> pes = group.members().world_pes();
    co_await scan_slice(scan, source, pes, group.rank(), FirstGets::zero);
  }
  co_await group.sync();
}

}  // namespace

Async<> scan(Group& group, Address dest, Address source, size_t size, Element element,
             ScanKind kind) {
  const Scan scan{group, dest, size, kernel_for({ReduceOp::sum, element}), kind};
  if (on_gpu(dest) || on_gpu(source)) return scan_on_gpu(scan, source, element);
  const bool is_small = size <= largest_small_value(group);
  if (!is_small && group.layout().hosts() == 1) return scan_in_slices(scan, source);
  const bool syncs = !group.may_run_ahead(size);
  if (!is_small) return scan_in_pieces(scan, source, syncs);
  return has_one_level(group) && !syncs ? scan_in_one_round(scan, source)
                                        : scan_small(scan, source, syncs);
}

}  // namespace transom
