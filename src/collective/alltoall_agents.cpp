// An agent's message has the blocks for the first member of the other host, then those for the
// second, and so on.
#include "collective/alltoall.h"

namespace transom {
namespace {

// The ranks of the host that this one meets in a turn; none after the last turn.
std::span<const int> ranks_met_in(Group& group, int turn) {
  const Parties hosts = group.layout().leaders();
  if (turn >= hosts.count()) return {};
  return group.placement().ranks_on(partner_in_turn(hosts.own, hosts.count(), turn));
}

int agent_among(const Group& group, std::span<const int> ranks, int turn) {
  return group.world_pe(ranks[turn % ranks.size()]);
}

// With this PE itself, it is a copy.
Async<> swap_with(Group& group, int pe, std::span<std::byte> sent, std::span<std::byte> received) {
  if (pe == group.pe()) {
    co_await copy(group, received.data(), sent.data(), Blocks::of(sent.size()));
    co_return;
  }
  const Exchange step{{pe, pe}, {sent}, {received}};
  co_await perform(group, {&step, 1}, SentFrom::scratch);
}

// Sends all that this host has for another in one message, and stores what that host sends back.
Async<> exchange_for_host(const Alltoall& it, std::span<const int> theirs, int agent) {
  Group& group = it.group;
  const Parties locals = group.layout().locals();
  const size_t size = locals.pes.size() * theirs.size() * it.block();
  const Scratch scratch(2 * size);
  std::byte* next = scratch.data();
  for (const int rank : theirs) {
    for (const int pe : locals.pes) {
      co_await load(group, next, it.source_of(rank), it.packing(), pe);
      next += it.block();
    }
  }
  co_await swap_with(group, agent, {scratch.data(), size}, {next, size});
  for (const int pe : locals.pes) {
    for (const int rank : theirs) {
      co_await store(group, it.dest_of(rank), next, it.unpacking(), pe);
      next += it.block();
    }
  }
  co_await group.transfers().quiet();
}

// For arrays that are not common, and so out of an agent's reach. Each member has one turn, from
// `first_turn` on. The others send it their blocks before, and it sends them theirs afterwards.
Async<> exchange_through_messages(const Alltoall& it, int first_turn) {
  Group& group = it.group;
  const Parties locals = group.layout().locals();
  const size_t block = it.block();
  const std::span theirs = ranks_met_in(group, first_turn + locals.own);
  const size_t share = theirs.size() * block;  // of each member in this PE's messages
  const size_t size = locals.pes.size() * share;
  const Scratch scratch(2 * size + group.layout().most_on_a_host() * block);
  std::byte* sent = scratch.data();
  std::byte* received = sent + size;
  std::byte* own = received + size;
  for (int step = 0; step < locals.count(); ++step) {
    const int other = partner_in_turn(locals.own, locals.count(), step);
    const std::span ranks = ranks_met_in(group, first_turn + other);
    for (size_t i = 0; i < ranks.size(); ++i)
      copy_blocks(own + i * block, group.own(it.source_of(ranks[i])), it.packing());
    co_await swap_with(group, locals[other], {own, ranks.size() * block}, {received, share});
    if (share == 0) continue;
    copy_blocks(sent + other * block, received,
                {locals.pes.size() * block, block, block, theirs.size()});
  }
  if (share != 0) {
    const bool is_this_host = group.layout().is_local(group.world_pe(theirs[0]));
    const int agent =
        is_this_host ? group.pe() : agent_among(group, theirs, first_turn + locals.own);
    co_await swap_with(group, agent, {sent, size}, {received, size});
  }
  for (int step = 0; step < locals.count(); ++step) {
    const int other = partner_in_turn(locals.own, locals.count(), step);
    const std::span ranks = ranks_met_in(group, first_turn + other);
    co_await swap_with(group, locals[other], {received + other * share, share},
                       {own, ranks.size() * block});
    for (size_t i = 0; i < ranks.size(); ++i)
      copy_blocks(group.own(it.dest_of(ranks[i])), own + i * block, it.unpacking());
  }
}

}  // namespace

Async<> exchange_by_agents(Alltoall it) {
  Group& group = it.group;
  const Parties hosts = group.layout().leaders();
  const Parties locals = group.layout().locals();
  // Blocks arrive while later ones have yet to leave.
  const Scratch source(it.is_in_place() ? it.members() * it.block() : 0);
  if (source.size() != 0) {
    co_await copy(group, source.data(), group.own(it.source), it.packing(it.members()));
    it.source = private_address(source.data());
    it.spacing.source_stride = it.spacing.width;
  }
  CommonArrays common(it.dest, it.source);
  co_await common.sync(group, Among::host);
  if (!common) {
    for (int turn = 0; turn < hosts.count(); turn += locals.count())
      co_await exchange_through_messages(it, turn);
    co_return;
  }
  for (int turn = locals.own; turn < hosts.count(); turn += locals.count()) {
    if (partner_in_turn(hosts.own, hosts.count(), turn) == hosts.own) continue;
    const std::span theirs = ranks_met_in(group, turn);
    co_await exchange_for_host(it, theirs, agent_among(group, theirs, turn));
  }
  for (const int pe : locals.pes) {
    co_await load(group, group.own(it.dest_of(group.rank_of(pe))), it.source_of(group.rank()),
                  it.moving(), pe);
  }
  co_await group.rounds().sync(Among::host);
}

}  // namespace transom
