#include "collective/steps.h"

#include <cstring>

#include "collective/kernels.h"
#include "rma/context.h"

namespace transom {

const std::byte* view(const Group& group, Address address, int pe) {
  return pe == group.pe() && !on_gpu(address) ? group.own(address)
                                              : group.memory().mapped(address, pe);
}

void store(Group& group, Address to, const std::byte* from, size_t size, int pe) {
  if (pe != group.pe() || on_gpu(to))
    return group.context().put(to, from, size, pe, Mode::blocking);
  if (from != group.own(to)) std::memcpy(group.own(to), from, size);
}

void assemble(Group& group, std::span<std::byte> whole, Slice part, const std::byte* source) {
  std::memset(whole.data(), 0, whole.size());
  copy_value(whole.data() + part.offset, source, part.size);
  group.sync_buffer().round(whole, merge_bytes);
}

void combine_leaders(Group& group, Address place, size_t size, Combine combine) {
  const Layout& layout = group.layout();
  const auto leader_of = [&](int host) { return layout.leaders[static_cast<size_t>(host)]; };
  // Copy the value out, so that `place` can receive the partners' values.
  std::byte* landing = group.own(place);
  const Scratch value(size);
  std::memcpy(value.data(), landing, size);
  for (int step = 0; step < butterfly_steps(layout.hosts()); ++step) {
    const auto [hop, is_result] = butterfly_hop(layout.host, layout.hosts(), step);
    group.sync_buffer().relay(step, between_pes(hop, leader_of), {value.data(), size}, place);
    if (hop.from == Hop::nobody) continue;
    if (is_result) return;
    // Partners take the operands in the same order, and so get the same bits.
    const bool mine_first = layout.host < hop.from;
    combine(value.data(), mine_first ? value.data() : landing, mine_first ? landing : value.data(),
            size);
  }
  std::memcpy(landing, value.data(), size);
}

void broadcast_on_host(Group& group, Address dest, Address from, size_t size, int holder) {
  group.sync_buffer().sync_host();
  if (group.pe() != holder)
    group.context().get(group.own(dest), from, size, holder, Mode::blocking);
  group.sync_buffer().sync_host();
}

}  // namespace transom
