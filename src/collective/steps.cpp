#include "collective/steps.h"

#include <cstring>

namespace transom {

const std::byte* view(const Group& group, Address address, int pe) {
  return pe == group.pe() && !on_gpu(address) ? group.own(address)
                                              : group.memory().mapped(address, pe);
}

Async<> store(Group& group, Address to, const std::byte* from, size_t size, int pe) {
  if (pe != group.pe() || on_gpu(to))
    return group.transfers().put(to, from, size, pe, Mode::blocking);
  if (from != group.own(to)) std::memcpy(group.own(to), from, size);
  return {};
}

Async<> combine_leaders(Group& group, Address place, size_t size, Combine combine) {
  const Layout& layout = group.layout();
  const auto leader_of = [&](int host) { return layout.leaders[static_cast<size_t>(host)]; };
  // Copy the value out, so that `place` can receive the partners' values.
  std::byte* landing = group.own(place);
  const Scratch value(size);
  std::memcpy(value.data(), landing, size);
  for (int step = 0; step < butterfly_steps(layout.hosts()); ++step) {
    const ButterflyHop next = butterfly_hop(layout.host, layout.hosts(), step);
    const Hop hop = next.hop;
    co_await group.sync_buffer().relay(step, between_pes(hop, leader_of), {value.data(), size},
                                       place);
    if (hop.from == Hop::nobody) continue;
    if (next.is_result) co_return;
    // Partners take the operands in the same order, and so get the same bits.
    const bool mine_first = layout.host < hop.from;
    combine(value.data(), mine_first ? value.data() : landing, mine_first ? landing : value.data(),
            size);
  }
  std::memcpy(landing, value.data(), size);
}

Async<> broadcast_on_host(Group& group, Address dest, Address from, size_t size, int holder) {
  co_await group.sync_buffer().sync_host();
  if (group.pe() != holder)
    co_await group.transfers().get(group.own(dest), from, size, holder, Mode::blocking);
  co_await group.sync_buffer().sync_host();
}

}  // namespace transom
