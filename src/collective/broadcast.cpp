#include "collective/collective.h"
#include "collective/on_gpu.h"
#include "collective/steps.h"

namespace transom {
namespace {

// One PE holds the data for each host: the root, in its source, or else the leader, in its dest.
struct Broadcast {
  Group& group;
  Address dest;
  Address source;
  size_t size;
  int root;  // a world PE
  RootDest root_dest;

  [[gnu::always_inline]] Async<> in_one_round() const {
    const bool keeps_dest = group.pe() == root && root_dest == RootDest::untouched;
    return group.rounds().spread(Among::all, root,
                                 {group.own(keeps_dest ? source : dest), group.own(source), size});
  }
};

Async<> cross_hosts_in_blocks(const Broadcast& it, std::byte* held, int root_host) {
  const Parties leaders = it.group.layout().leaders();
  const auto holder_of = [&](int host) { return host == root_host ? it.root : leaders[host]; };
  const Partition blocks(it.size, leaders.count());
  const std::vector<BlockHop> hops = broadcast_hops(leaders.own, leaders.count(), root_host);
  for (const BlockHop& each : hops) {
    const Exchange step{between_pes(each.hop, holder_of), blocks.ranges(held, each.sent),
                        blocks.ranges(held, each.received)};
    co_await perform(it.group, {&step, 1}, SentFrom::arrays);
  }
}

[[gnu::noinline]] Async<> broadcast_in_steps(Broadcast it, bool syncs) {
  Group& group = it.group;
  const Layout& layout = group.layout();
  if (syncs) co_await group.sync();
  if (it.size <= largest_small_value(group)) {
    co_await it.in_one_round();
    co_return;
  }
  const int root_host = layout.host_of(it.root);
  const bool has_root = layout.leaders().own == root_host;
  const int holder = has_root ? it.root : layout.leader();
  const Address held = has_root ? it.source : it.dest;
  if (group.pe() == holder && layout.hosts() > 1) {
    std::byte* bytes = group.own(held);
    if (is_large(it.size, layout.hosts())) {
      co_await cross_hosts_in_blocks(it, bytes, root_host);
    } else {
      co_await group.rounds().spread(Among::leaders, it.root, {bytes, bytes, it.size});
    }
  }
  co_await broadcast_on_host(group, it.dest, held, it.size, holder,
                             it.root_dest == RootDest::written);
}

}  // namespace

Async<> broadcast(Group& group, Address dest, Address source, size_t size, int root,
                  RootDest root_dest) {
  if (on_gpu(dest) || on_gpu(source))
    return broadcast_on_gpu(group, dest, source, size, root, root_dest);
  const Broadcast it{group, dest, source, size, group.world_pe(root), root_dest};
  const bool syncs = !group.may_run_ahead(size);
  return syncs || size > largest_small_value(group) ? broadcast_in_steps(it, syncs)
                                                    : it.in_one_round();
}

}  // namespace transom
