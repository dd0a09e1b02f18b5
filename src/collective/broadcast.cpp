#include <algorithm>
#include <cstring>

#include "collective/collective.h"
#include "collective/steps.h"

namespace transom {
namespace {

// A slice is forwarded in pieces, so that sending overlaps with receiving.
constexpr size_t piece_size = 512 * KiB;

// One PE holds the data for each host: the root, in its source, or else the leader, in its dest.
class Broadcast {
 public:
  Broadcast(Group& group, Address dest, Address source, size_t size, int root)
      : group_(group),
        layout_(group.layout()),
        dest_(dest),
        source_(source),
        size_(size),
        root_pe_(group.world_pe(root)),
        root_host_(group.leader_index_of(root)) {}

  Async<> cross_hosts() {
    const bool holds = group_.pe() == holder(layout_.host);
    if (!is_large(size_, layout_.hosts())) {
      if (holds) co_await descend_tree();
      co_return;
    }
    if (holds && layout_.host != root_host_) co_await spread_slice();
    co_await group_.sync();
  }

  Async<> fill_host() {
    return broadcast_on_host(group_, dest_, held(), size_, holder(layout_.host));
  }

 private:
  int holder(int host) const {
    return host == root_host_ ? root_pe_ : layout_.leaders[static_cast<size_t>(host)];
  }

  Address held() const { return layout_.host == root_host_ ? source_ : dest_; }

  Async<> descend_tree() {
    for (int step = 0; step < doubling_steps(layout_.hosts()); ++step) {
      const Hop hop = between_pes(broadcast_hop(layout_.host, layout_.hosts(), root_host_, step),
                                  [this](int host) { return holder(host); });
      co_await group_.sync_buffer().relay(step, hop, {group_.own(held()), size_}, dest_);
    }
  }

  // Each other host takes one slice from the root and sends it to the rest. So every host sends
  // and receives the data at most once.
  Async<> spread_slice() {
    Transfers& transfers = group_.transfers();
    const int hosts = layout_.hosts();
    const Slice slice = slice_of(size_, (layout_.host - root_host_ + hosts) % hosts - 1, hosts - 1);
    for (size_t done = 0; done < slice.size; done += piece_size) {
      const size_t offset = slice.offset + done;
      const size_t size = std::min(piece_size, slice.size - done);
      std::byte* piece = group_.own(dest_ + offset);
      co_await transfers.get(piece, source_ + offset, size, root_pe_, Mode::blocking);
      for (int distance = 1; distance < hosts; ++distance) {
        const int host = (layout_.host + distance) % hosts;
        if (host == root_host_) continue;
        co_await transfers.put(dest_ + offset, piece, size, holder(host), Mode::nonblocking);
      }
    }
    co_await transfers.quiet();
  }

  Group& group_;
  const Layout& layout_;
  Address dest_;
  Address source_;
  size_t size_;
  int root_pe_;
  int root_host_;
};

[[gnu::noinline]] Async<> broadcast_large(Group& group, Address dest, Address source, size_t size,
                                          int root, bool copies_own) {
  std::byte* own_dest = group.own(dest);
  const std::byte* own_source = group.own(source);
  // The root copies while the others read, unless its copy would overwrite the source.
  const bool copies_last = overlap(own_dest, size, own_source, size);
  const auto copy_own = [&] {
    if (copies_own && own_dest != own_source) std::memmove(own_dest, own_source, size);
  };

  co_await group.sync();
  if (!copies_last) copy_own();
  if (group.layout().hosts() > 1) {
    Broadcast steps(group, dest, source, size, root);
    co_await steps.cross_hosts();
    co_await steps.fill_host();
  } else {
    if (group.rank() != root) {
      co_await group.transfers().get(own_dest, source, size, group.world_pe(root), Mode::blocking);
    }
    co_await group.sync();
  }
  if (copies_last) copy_own();
}

}  // namespace

Async<> broadcast(Group& group, Address dest, Address source, size_t size, int root,
                  RootDest root_dest) {
  const bool is_root = group.rank() == root;
  const bool writes_dest = !is_root || root_dest == RootDest::written;
  if (size > group.sync_buffer().capacity()) {
    return broadcast_large(group, dest, source, size, root, is_root && writes_dest);
  }
  return assemble(group, size, {0, is_root ? size : 0}, group.own(source),
                  {group.own(dest), writes_dest ? size : 0});
}

}  // namespace transom
