#include <array>
#include <cstring>

#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/steps.h"
#include "rma/context.h"

namespace transom {
namespace {

// Puts this PE's block from its dest to the dest of each of `pes`, starting at its own rank.
void send_block(Group& group, Address dest, Share share, std::span<const int> pes) {
  if (share.size == 0) return;
  const Address block = dest + share.offset;
  for (size_t turn = 0; turn < pes.size(); ++turn) {
    const int pe = pes[(static_cast<size_t>(group.rank()) + turn) % pes.size()];
    if (pe == group.pe()) continue;
    group.context().put(block, group.own(block), share.size, pe, Mode::nonblocking);
  }
  group.context().quiet();
}

// Each leader gathers its host's blocks into a zeroed array, and the leaders OR their arrays
// together. That takes a logarithmic number of steps, wherever a host's blocks lie.
void merge_at_leaders(Group& group, Address dest, Share share) {
  const Layout& layout = group.layout();
  if (layout.leads()) {
    const size_t end = share.offset + share.size;
    std::memset(group.own(dest), 0, share.offset);
    std::memset(group.own(dest + end), 0, share.total - end);
  }
  group.sync_buffer().enter_host();
  send_block(group, dest, share, std::span(layout.locals).first(1));
  group.sync();
  if (layout.leads()) combine_leaders(group, dest, share.total, merge_bytes);
}

}  // namespace

void send_blocks(Group& group, Address dest, Share share, std::span<const int> pes) {
  group.sync();
  send_block(group, dest, share, pes);
  group.sync();
}

Share find_share(Group& group, size_t size) {
  const auto members = static_cast<size_t>(group.size());
  const auto rank = static_cast<size_t>(group.rank());
  Share share{.offset = 0, .size = size, .total = 0};
  if (members * sizeof size > group.sync_buffer().capacity()) {
    share.total = size;
    const Combine add = kernel_for({ReduceOp::sum, element_of<size_t>()});
    group.sync_buffer().round(writable_bytes_of(share.total), add);
    share.offset = sum_before(group, size);
    return share;
  }
  std::array<size_t, max_sync_value / sizeof size> room;
  const std::span sizes(room.data(), members);
  assemble(group, std::as_writable_bytes(sizes), {rank * sizeof size, sizeof size},
           bytes_of(size).data());
  for (size_t other = 0; other < members; ++other) {
    if (other == rank) share.offset = share.total;
    share.total += sizes[other];
  }
  return share;
}

void collect(Group& group, Address dest, const std::byte* source, Share share) {
  if (share.total <= group.sync_buffer().capacity()) {
    SyncValue whole;
    assemble(group, {whole.data(), share.total}, {share.offset, share.size}, source);
    return copy_value(group.own(dest), whole.data(), share.total);
  }

  // From here on the source is not needed, so it may be const or lie inside dest.
  if (share.size != 0) std::memmove(group.own(dest + share.offset), source, share.size);
  const Layout& layout = group.layout();
  if (layout.hosts() == 1) return send_blocks(group, dest, share, layout.locals);
  if (is_large(share.total, layout.hosts())) {
    send_blocks(group, dest, share, layout.leaders);
  } else {
    merge_at_leaders(group, dest, share);
  }
  broadcast_on_host(group, dest, dest, share.total, layout.leader());
}

}  // namespace transom
