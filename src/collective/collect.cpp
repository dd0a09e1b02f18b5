#include <cstring>

#include "collective/collective.h"
#include "collective/kernels.h"
#include "collective/steps.h"

namespace transom {
namespace {

// Puts this PE's block from its dest to the dest of each of `pes`, starting at its own rank.
Async<> send_block(Group& group, Address dest, Share share, std::span<const int> pes) {
  if (share.size == 0) co_return;
  const Address block = dest + share.offset;
  for (size_t turn = 0; turn < pes.size(); ++turn) {
    const int pe = pes[(static_cast<size_t>(group.rank()) + turn) % pes.size()];
    if (pe == group.pe()) continue;
    co_await group.transfers().put(block, group.own(block), share.size, pe, Mode::nonblocking);
  }
  co_await group.transfers().quiet();
}

// Each leader gathers its host's blocks into a zeroed array, and the leaders OR their arrays
// together. That takes a logarithmic number of steps, wherever a host's blocks lie.
Async<> merge_at_leaders(Group& group, Address dest, Share share) {
  const Layout& layout = group.layout();
  if (layout.leads()) {
    const size_t end = share.offset + share.size;
    std::memset(group.own(dest), 0, share.offset);
    std::memset(group.own(dest + end), 0, share.total - end);
  }
  co_await group.sync_buffer().enter_host();
  co_await send_block(group, dest, share, std::span(layout.locals).first(1));
  co_await group.sync();
  if (layout.leads()) co_await combine_leaders(group, dest, share.total, merge_bytes);
}

bool sizes_fit(Group& group) {
  return static_cast<size_t>(group.size()) * sizeof(size_t) <= group.sync_buffer().capacity();
}

// Leaves this PE's Share in the sync buffer's value().
Async<> sum_sizes(Group& group, size_t size) {
  SyncBuffer& buffer = group.sync_buffer();
  std::memcpy(buffer.value(), &size, sizeof size);
  co_await buffer.round(sizeof size, kernel_for({ReduceOp::sum, element_of<size_t>()}), {});
  Share share{.offset = 0, .size = size, .total = load_unaligned<size_t>(buffer.value())};
  share.offset = co_await sum_before(group, size);
  std::memcpy(buffer.value(), &share, sizeof share);
}

[[gnu::noinline]] Async<> collect_across_hosts(Group& group, Address dest, Share share) {
  const Layout& layout = group.layout();
  if (is_large(share.total, layout.hosts())) {
    co_await send_blocks(group, dest, share, layout.leaders);
  } else {
    co_await merge_at_leaders(group, dest, share);
  }
  co_await broadcast_on_host(group, dest, dest, share.total, layout.leader());
}

}  // namespace

Async<> send_blocks(Group& group, Address dest, Share share, std::span<const int> pes) {
  co_await group.sync();
  co_await send_block(group, dest, share, pes);
  co_await group.sync();
}

Async<> exchange_sizes(Group& group, size_t size) {
  if (!sizes_fit(group)) return sum_sizes(group, size);
  const Slice own{static_cast<size_t>(group.rank()) * sizeof size, sizeof size};
  return assemble(group, static_cast<size_t>(group.size()) * sizeof size, own,
                  bytes_of(size).data(), {});
}

Share find_share(Group& group, size_t size) {
  const std::byte* sizes = group.sync_buffer().value();
  if (!sizes_fit(group)) return load_unaligned<Share>(sizes);
  Share share{.offset = 0, .size = size, .total = 0};
  for (int rank = 0; rank < group.size(); ++rank, sizes += sizeof size) {
    if (rank == group.rank()) share.offset = share.total;
    share.total += load_unaligned<size_t>(sizes);
  }
  return share;
}

Async<> collect(Group& group, Address dest, const std::byte* source, Share share) {
  if (share.total <= group.sync_buffer().capacity()) {
    return assemble(group, share.total, {share.offset, share.size}, source,
                    {group.own(dest), share.total});
  }
  // From here on the source is not needed, so it may be const or lie inside dest.
  if (share.size != 0) std::memmove(group.own(dest + share.offset), source, share.size);
  const Layout& layout = group.layout();
  if (layout.hosts() == 1) return send_blocks(group, dest, share, layout.locals);
  return collect_across_hosts(group, dest, share);
}

}  // namespace transom
