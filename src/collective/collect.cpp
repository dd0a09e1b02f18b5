#include <algorithm>
#include <numeric>

#include "collective/collective.h"
#include "collective/steps.h"

namespace transom {
namespace {

// Where each member's block lies in dest.
struct Shares {
  size_t each;                     // the size of every block, unless there are starts
  std::span<const size_t> starts;  // by rank, and then the total
  size_t total;

  Slice of(int rank) const {
    if (starts.empty()) return {each * static_cast<size_t>(rank), each};
    return {starts[rank], starts[rank + 1] - starts[rank]};
  }
};

// Once all have entered, each member puts its block from its own dest to `pes`. They do not all
// begin with the same one.
Async<> put_to_all(Group& group, Address dest, Slice own, std::span<const int> pes) {
  const Address block = dest + own.offset;
  for (size_t turn = 0; turn < pes.size() && own.size != 0; ++turn) {
    const int pe = pes[(static_cast<size_t>(group.rank()) + turn) % pes.size()];
    if (pe == group.pe()) continue;
    if (std::byte* there = view(group, block, pe)) {
      co_await copy(group, there, group.own(block), Blocks::of(own.size));
    } else {
      co_await group.transfers().put(block, group.own(block), own.size, pe, Mode::nonblocking);
    }
  }
  co_await group.transfers().quiet();
  co_await group.sync();
}

// For arrays that are not common: gives each member of the host the blocks of all the others.
Async<> broadcast_each_on_host(Group& group, Address dest, Shares shares) {
  for (const int pe : group.layout().locals().pes) {
    const Slice block = shares.of(group.rank_of(pe));
    co_await broadcast_on_host(group, dest + block.offset, dest + block.offset, block.size, pe);
  }
}

// The leaders exchange an array that has the blocks host by host. That is dest itself if the ranks
// are placed so. Unless this PE `has_blocks` of its whole host, it reads them from its neighbours.
Async<> collect_at_leader(Group& group, Address dest, Shares shares, bool has_blocks) {
  const Placement& placement = group.placement();
  const Parties leaders = group.layout().leaders();
  const bool in_dest = group.layout().runs() == leaders.count();
  const Scratch packed(in_dest ? 0 : shares.total);
  std::byte* array = in_dest ? group.own(dest) : packed.data();
  std::vector<size_t> starts(leaders.pes.size() + 1);
  for (int host = 0; host < leaders.count(); ++host) {
    const std::span ranks = placement.ranks_on(host);
    size_t& end = starts[host + 1] = starts[host];
    for (const int rank : in_dest ? ranks.last(1) : ranks) {
      end = (in_dest ? shares.of(rank).offset : end) + shares.of(rank).size;
    }
  }
  std::byte* next = array + starts[leaders.own];
  for (const int rank : placement.ranks_on(leaders.own)) {
    const Slice block = shares.of(rank);
    co_await load(group, next, dest + block.offset, Blocks::of(block.size),
                  has_blocks ? group.pe() : group.world_pe(rank));
    next += block.size;
  }
  const Partition blocks(std::move(starts));
  co_await gather_among_leaders(group, array, blocks,
                                in_dest ? SentFrom::arrays : SentFrom::scratch);
  if (in_dest) co_return;
  for (const int rank : placement.ranks()) {
    const Slice block = shares.of(rank);
    co_await copy(group, group.own(dest + block.offset), array, Blocks::of(block.size));
    array += block.size;
  }
}

[[gnu::noinline]] Async<> collect_in_steps(Group& group, Address dest, Address source,
                                           Shares shares) {
  const Layout& layout = group.layout();
  const Slice own = shares.of(group.rank());
  // From here on the source is not needed, so it may be const or lie inside dest.
  if (on_gpu(source) || on_gpu(dest)) {
    co_await group.transfers().put(dest + own.offset, group.own(source), own.size, group.pe(),
                                   Mode::blocking);
  } else {
    co_await copy(group, group.own(dest + own.offset), group.own(source), Blocks::of(own.size));
  }
  if (on_gpu(dest)) {
    const std::vector<int> pes = group.members().world_pes();
    co_await group.sync();
    co_await put_to_all(group, dest, own, pes);
  } else if (shares.total <= largest_assembled_value(group)) {
    co_await assemble(group, shares.total, own, group.own(dest + own.offset), group.own(dest), 0,
                      Blocks::of(shares.total));
  } else {
    CommonArrays common(dest, dest);
    co_await common.sync(group, Among::host);
    if (!common) co_await broadcast_each_on_host(group, dest, shares);
    if (layout.hosts() > 1) {
      if (layout.leads()) co_await collect_at_leader(group, dest, shares, !common);
      co_await broadcast_on_host(group, dest, dest, shares.total, layout.leader());
    } else if (common) {
      co_await put_to_all(group, dest, own, layout.locals().pes);
    }
  }
}

// Fills `sizes`, by rank, where they are too many for one round.
Async<> collect_sizes(Group& group, size_t own, std::span<size_t> sizes) {
  const Layout& layout = group.layout();
  Messages& messages = group.messages();
  if (layout.leads()) {
    const Placement& placement = group.placement();
    std::vector<size_t> by_host(sizes.size());
    std::vector<size_t> starts{0};
    for (int host = 0; host < layout.hosts(); ++host) {
      starts.push_back(starts.back() + placement.ranks_on(host).size() * sizeof own);
    }
    size_t* next = &by_host[starts[layout.leaders().own] / sizeof own];
    *next = own;
    for (const int pe : layout.locals().pes.subspan(1)) {
      messages.receive(*messages.channel(pe), Ranges::of(++next, sizeof own));
    }
    co_await messages.complete();
    const Partition blocks(std::move(starts));
    co_await gather_among_leaders(group, reinterpret_cast<std::byte*>(by_host.data()), blocks,
                                  SentFrom::scratch);
    for (size_t i = 0; i < sizes.size(); ++i) sizes[placement.ranks()[i]] = by_host[i];
  } else {
    messages.send(*messages.channel(layout.leader()), Ranges::of(&own, sizeof own));
    co_await messages.complete();
  }
  const std::span bytes = std::as_writable_bytes(sizes);
  co_await group.rounds().spread(Among::host, layout.leader(),
                                 {bytes.data(), bytes.data(), bytes.size()});
}

// Up to this size, the blocks of all members are gathered in one round.
size_t largest_gathered_block(const Group& group) {
  if (group.layout().is_flat()) return largest_small_value(group);
  return largest_assembled_value(group) / static_cast<size_t>(group.size());
}

// `own` may lie in `all`.
[[gnu::always_inline]] inline Async<> gather_in_round(Group& group, std::byte* all,
                                                      const std::byte* own, size_t size) {
  const size_t total = size * static_cast<size_t>(group.size());
  const size_t offset = size * static_cast<size_t>(group.rank());
  if (!group.layout().is_flat()) {
    return assemble(group, total, {offset, size}, own, all, 0, Blocks::of(total));
  }
  std::memmove(all + offset, own, size);
  return group.rounds().exchange({all, all + offset, size}, 0);
}

// A member's size. Its block follows if there is room, and if all do, one round is enough.
struct Announcement {
  uint64_t size : 63;
  uint64_t has_block : 1;
};

}  // namespace

Async<> fcollect(Group& group, Address dest, Address source, size_t size) {
  if (size > largest_gathered_block(group) || on_gpu(dest) || on_gpu(source)) {
    return collect_in_steps(group, dest, source,
                            {size, {}, size * static_cast<size_t>(group.size())});
  }
  return gather_in_round(group, group.own(dest), group.own(source), size);
}

Async<> collect(Group& group, FindDest find_dest, Address source, size_t size) {
  const auto members = static_cast<size_t>(group.size());
  // Programs repeat their sizes, and all members know the last ones.
  const size_t largest = largest_gathered_block(group);
  const bool expects_short = sizeof(Announcement) + group.longest_collected <= largest;
  const size_t room = expects_short ? group.longest_collected : 0;
  const size_t each = sizeof(Announcement) + room;
  std::vector<std::byte> all(each <= largest ? members * each : 0);
  std::vector<size_t> starts(members + 1);
  bool has_blocks = !all.empty();
  if (all.empty()) {
    co_await collect_sizes(group, size, std::span(starts).subspan(1));
  } else {
    std::byte* own = &all[static_cast<size_t>(group.rank()) * each];
    const Announcement ours{size, size <= room && !on_gpu(source) ? 1U : 0U};
    copy_bytes(bytes_of(ours), own);
    if (ours.has_block != 0) copy_value(own + sizeof ours, group.own(source), size);
    co_await gather_in_round(group, all.data(), own, each);
    for (size_t rank = 0; rank < members; ++rank) {
      const auto theirs = load_unaligned<Announcement>(&all[rank * each]);
      starts[rank + 1] = theirs.size;
      has_blocks &= theirs.has_block != 0;
    }
  }
  group.longest_collected = std::ranges::max(starts);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Shares shares{0, starts, starts.back()};
  if (shares.total == 0) co_return;
  const Address dest = find_dest(shares.total);
  if (!has_blocks || on_gpu(dest)) {
    co_await collect_in_steps(group, dest, source, shares);
    co_return;
  }
  for (size_t rank = 0; rank < members; ++rank) {
    copy_value(group.own(dest + starts[rank]), all.data() + rank * each + sizeof(Announcement),
               starts[rank + 1] - starts[rank]);
  }
}

}  // namespace transom
