#include "collective/steps.h"

#include <algorithm>

namespace transom {
namespace {

// The members of a host copy at about the same time. If that fills its caches, an ordinary store
// only costs a read of the line that it overwrites.
void copy_now(const Group& group, std::byte* to, const std::byte* from, const Blocks& blocks) {
  const size_t size = blocks.size * blocks.count;
  const auto copiers = static_cast<size_t>(std::max(group.layout().locals().count(), 2));
  if (size >= 4 * KiB && group.call_size() >= 24 * MiB / copiers && blocks.contiguous() &&
      !overlap(to, size, from, size)) {
    return copy_past_caches(to, from, size);
  }
  copy_blocks(to, from, blocks);
}

Async<> copy_in_pieces(Group& group, std::byte* to, const std::byte* from, Blocks blocks) {
  if (blocks.contiguous()) blocks = {1, 1, 1, blocks.size * blocks.count};
  const size_t most = std::max<size_t>(Group::longest_piece / blocks.size, 1);
  for (size_t done = 0; done < blocks.count; done += most) {
    Blocks piece = blocks;
    piece.count = std::min(most, blocks.count - done);
    copy_now(group, to + done * blocks.to_stride, from + done * blocks.from_stride, piece);
    co_await group.pause_after(piece.size * piece.count);
  }
}

// Messages over verbs are copied at both ends. A READ costs two more messages.
bool is_read(const Channel* channel, const Ranges& ranges) {
  return channel != nullptr && channel->has_rdma() && ranges.size() >= 32 * KiB;
}

// Takes the place of data that its receiver is to read. Private data follows in a message.
struct Offered {
  uint64_t segment;
  std::array<uint64_t, 2> offsets;

  Address part(size_t index) const { return {static_cast<SegmentId>(segment), offsets[index]}; }
  bool follows() const { return is_private(part(0)); }
};

Offered offer_of(const Group& group, const Ranges& ranges) {
  const std::byte* start = ranges.first.empty() ? ranges.second.data() : ranges.first.data();
  const Address address = group.memory().locate(start).value_or(private_address(nullptr));
  const auto offset_of = [&](std::span<std::byte> range) {
    return range.empty() ? 0 : address.offset + static_cast<uint64_t>(range.data() - start);
  };
  return {static_cast<uint64_t>(address.segment),
          {offset_of(ranges.first), offset_of(ranges.second)}};
}

Async<> perform_with_reads(Group& group, std::span<const Exchange> exchanges) {
  Messages& messages = group.messages();
  std::vector<Offered> ours(exchanges.size());
  std::vector<Offered> theirs(exchanges.size());
  for (size_t i = 0; i < exchanges.size(); ++i) {
    const Exchange& each = exchanges[i];
    if (Channel* to = messages.channel(each.hop.to)) {
      ours[i] = offer_of(group, each.sent);
      messages.send(*to, is_read(to, each.sent) ? Ranges{writable_bytes_of(ours[i])} : each.sent);
    }
    if (Channel* from = messages.channel(each.hop.from)) {
      messages.receive(*from, is_read(from, each.received) ? Ranges{writable_bytes_of(theirs[i])}
                                                           : each.received);
    }
  }
  co_await messages.complete();
  for (size_t i = 0; i < exchanges.size(); ++i) {
    const Exchange& each = exchanges[i];
    Channel* to = messages.channel(each.hop.to);
    if (is_read(to, each.sent) && ours[i].follows()) messages.send(*to, each.sent);
    if (theirs[i].follows()) messages.receive(*messages.channel(each.hop.from), each.received);
  }
  co_await messages.complete();
  for (size_t i = 0; i < exchanges.size(); ++i) {
    const Exchange& each = exchanges[i];
    if (!is_read(messages.channel(each.hop.from), each.received) || theirs[i].follows()) continue;
    for (size_t part = 0; part < 2; ++part) {
      const std::span to = part == 0 ? each.received.first : each.received.second;
      co_await group.transfers().get(to.data(), theirs[i].part(part), to.size(), each.hop.from,
                                     Mode::nonblocking);
    }
  }
  co_await group.transfers().finish();
  for (const Exchange& each : exchanges) {
    Channel* to = messages.channel(each.hop.to);
    Channel* from = messages.channel(each.hop.from);
    if (is_read(from, each.received)) messages.send(*from, {});
    if (is_read(to, each.sent)) messages.receive(*to, {});
  }
  co_await messages.complete();
}

}  // namespace

Async<> copy(Group& group, std::byte* to, const std::byte* from, Blocks blocks) {
  const size_t size = blocks.size * blocks.count;
  if (size == 0 || (to == from && blocks.to_stride == blocks.from_stride)) return {};
  if (group.in_background() && size > Group::longest_piece && !overlap(to, size, from, size)) {
    return copy_in_pieces(group, to, from, blocks);
  }
  copy_now(group, to, from, blocks);
  return group.pause_after(size);
}

Async<> load(Group& group, std::byte* to, Address from, Blocks blocks, int pe) {
  if (const std::byte* there = view(group, from, pe)) return copy(group, to, there, blocks);
  return group.transfers().move_blocks(Move::of_get(to, from, pe), blocks);
}

Async<> store(Group& group, Address to, const std::byte* from, Blocks blocks, int pe) {
  if (std::byte* there = view(group, to, pe)) return copy(group, there, from, blocks);
  return group.transfers().move_blocks(Move::of_put(to, from, pe), blocks);
}

Async<> perform(Group& group, std::span<const Exchange> exchanges, SentFrom memory) {
  Messages& messages = group.messages();
  // Every channel is opened before the first is used, since that may throw.
  bool reads = false;
  for (const Exchange& each : exchanges) {
    reads |= is_read(messages.channel(each.hop.to), each.sent);
    reads |= is_read(messages.channel(each.hop.from), each.received);
  }
  if (reads && memory == SentFrom::arrays) return perform_with_reads(group, exchanges);
  for (const Exchange& each : exchanges) {
    if (Channel* to = messages.channel(each.hop.to)) messages.send(*to, each.sent);
    if (Channel* from = messages.channel(each.hop.from)) messages.receive(*from, each.received);
  }
  return messages.complete();
}

Partition::Partition(size_t size, int count) : starts_(static_cast<size_t>(count) + 1, size) {
  for (int party = 0; party < count; ++party) starts_[party] = slice_of(size, party, count).offset;
}

Ranges Partition::ranges(const std::byte* array, BlockRange blocks) const {
  const int count = static_cast<int>(starts_.size()) - 1;
  const int end = blocks.first + blocks.count;
  const size_t start = starts_[blocks.first];
  return {Ranges::of(array + start, starts_[std::min(end, count)] - start).first,
          Ranges::of(array, starts_[std::max(end - count, 0)]).first};
}

Async<> gather_among_leaders(Group& group, std::byte* array, const Partition& blocks,
                             SentFrom memory) {
  const Parties leaders = group.layout().leaders();
  const std::vector<BlockHop> hops = allgather_hops(leaders.own, leaders.count());
  for (const BlockHop& each : hops) {
    const Exchange step{{leaders[each.hop.to], leaders[each.hop.from]},
                        blocks.ranges(array, each.sent),
                        blocks.ranges(array, each.received)};
    co_await perform(group, {&step, 1}, memory);
  }
}

Async<> broadcast_on_host(Group& group, Address dest, Address from, size_t size, int holder,
                          bool copies_own) {
  Rounds& rounds = group.rounds();
  const bool holds = group.pe() == holder;
  std::byte* to = holds && !copies_own ? group.own(from) : group.own(dest);
  bool is_sent = size <= largest_small_value(group);
  if (!is_sent) {
    Offered offered{static_cast<uint64_t>(from.segment), {from.offset, 0}};
    const std::span bytes = writable_bytes_of(offered);
    co_await rounds.spread(Among::host, holder, {bytes.data(), bytes.data(), bytes.size()});
    from = offered.part(0);
    is_sent = offered.follows();
  }
  if (is_sent) {
    co_await rounds.spread(Among::host, holder, {to, holds ? group.own(from) : to, size});
    co_return;
  }
  // The holder copies while the others read, unless its copy would overwrite what they read.
  const bool copies_last = holds && overlap(to, size, group.own(from), size);
  if (!copies_last) co_await load(group, to, from, Blocks::of(size), holder);
  co_await rounds.gather(holder);
  if (copies_last) co_await load(group, to, from, Blocks::of(size), holder);
}

}  // namespace transom
