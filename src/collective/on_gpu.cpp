#include "collective/on_gpu.h"

#include "collective/steps.h"
#include "rma/context.h"

namespace transom {

void broadcast_on_gpu(Group& group, Address dest, Address source, size_t size, int root,
                      RootDest root_dest) {
  Context& context = group.context();
  group.sync();
  if (group.rank() == root && root_dest == RootDest::written) {
    context.get(group.own(dest), source, size, group.pe(), Mode::blocking);
  }
  for (int step = 0; step < doubling_steps(group.size()); ++step) {
    const int from = broadcast_hop(group.rank(), group.size(), root, step).from;
    if (from != Hop::nobody) {
      context.get(group.own(dest), from == root ? source : dest, size, group.world_pe(from),
                  Mode::blocking);
    }
    group.sync();
  }
}

void collect_on_gpu(Group& group, Address dest, const std::byte* source, Share share) {
  const Address block = dest + share.offset;
  group.context().put(block, source, share.size, group.pe(), Mode::blocking);
  if (!on_gpu(dest)) return collect(group, dest, group.own(block), share);
  send_blocks(group, dest, share, group.members().world_pes());
}

void alltoall_on_gpu(Group& group, Address dest, Address source, const Spacing& spacing) {
  const auto [count, width, dest_stride, source_stride] = spacing;
  const size_t elements = static_cast<size_t>(group.size()) * count;
  const bool in_place = overlap(group.own(dest), (elements - 1) * dest_stride + width,
                                group.own(source), (elements - 1) * source_stride + width);
  const Scratch packed(in_place ? elements * width : 0);
  std::byte* landing = in_place ? packed.data() : group.own(dest);
  const Blocks blocks{in_place ? width : dest_stride, source_stride, width, count};
  const Address mine = source + static_cast<size_t>(group.rank()) * count * source_stride;
  Context& context = group.context();

  group.sync();
  for (int distance = 1; distance <= group.size(); ++distance) {
    const int rank = (group.rank() + distance) % group.size();
    std::byte* to = landing + static_cast<size_t>(rank) * count * blocks.to_stride;
    if (blocks.contiguous()) {
      context.get(to, mine, count * width, group.world_pe(rank), Mode::nonblocking);
    } else {
      context.move_blocks(Move::of_get(to, mine, group.world_pe(rank)), blocks);
    }
  }
  context.finish();
  group.sync();
  if (!in_place) return;
  context.move_blocks(Move::of_put(dest, landing, group.pe()),
                      {dest_stride, width, width, elements});
}

}  // namespace transom
