#include "collective/on_gpu.h"

#include "collective/steps.h"

namespace transom {

Async<> broadcast_on_gpu(Group& group, Address dest, Address source, size_t size, int root,
                         RootDest root_dest) {
  Transfers& transfers = group.transfers();
  co_await group.sync();
  if (group.rank() == root && root_dest == RootDest::written) {
    co_await transfers.get(group.own(dest), source, size, group.pe(), Mode::blocking);
  }
  for (int step = 0; step < doubling_steps(group.size()); ++step) {
    const int from = broadcast_hop(group.rank(), group.size(), root, step).from;
    if (from != Hop::nobody) {
      const Address held = from == root ? source : dest;
      co_await transfers.get(group.own(dest), held, size, group.world_pe(from), Mode::blocking);
    }
    co_await group.sync();
  }
}

Async<> alltoall_on_gpu(Group& group, Address dest, Address source, Spacing spacing) {
  const size_t count = spacing.count;
  const size_t width = spacing.width;
  const size_t dest_stride = spacing.dest_stride;
  const size_t source_stride = spacing.source_stride;
  const size_t elements = static_cast<size_t>(group.size()) * count;
  const bool in_place = overlap(group.own(dest), (elements - 1) * dest_stride + width,
                                group.own(source), (elements - 1) * source_stride + width);
  const Scratch packed(in_place ? elements * width : 0);
  std::byte* landing = in_place ? packed.data() : group.own(dest);
  const Blocks blocks{in_place ? width : dest_stride, source_stride, width, count};
  const Address mine = source + static_cast<size_t>(group.rank()) * count * source_stride;
  Transfers& transfers = group.transfers();

  co_await group.sync();
  for (int distance = 1; distance <= group.size(); ++distance) {
    const int rank = (group.rank() + distance) % group.size();
    std::byte* to = landing + static_cast<size_t>(rank) * count * blocks.to_stride;
    if (blocks.contiguous()) {
      co_await transfers.get(to, mine, count * width, group.world_pe(rank), Mode::nonblocking);
    } else {
      co_await transfers.move_blocks(Move::of_get(to, mine, group.world_pe(rank)), blocks);
    }
  }
  co_await transfers.finish();
  co_await group.sync();
  if (!in_place) co_return;
  co_await transfers.move_blocks(Move::of_put(dest, landing, group.pe()),
                                 {dest_stride, width, width, elements});
}

}  // namespace transom
