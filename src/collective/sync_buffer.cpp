#include "collective/sync_buffer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "collective/group_monitor.h"
#include "progress/wait.h"
#include "rma/context.h"

namespace transom {
namespace {

constexpr size_t word = sizeof(uint64_t);

// A flag's low bits are never 0, and distinguish its message from the cell's previous one.
constexpr uint64_t sequence_bits = 0xffffff;
constexpr uint64_t always_set = 0x800000;

// The header: the spare word, and two flags for each step of a relay.
constexpr size_t spare_offset = word;
size_t ready_flag(int step) { return 2 * word * static_cast<size_t>(step + 1); }
size_t landed_flag(int step) { return ready_flag(step) + word; }

Shape shape_of(const Layout& layout) { return {layout.hosts(), layout.most_on_a_host}; }

// Release: publishes a cell's value, and the program's earlier stores, to load_flag().
void store_flag(std::byte* flag, uint64_t value) {
  __atomic_store_n(reinterpret_cast<uint64_t*>(flag), value, __ATOMIC_RELEASE);
}

uint64_t load_flag(const std::byte* flag) {
  return __atomic_load_n(reinterpret_cast<const uint64_t*>(flag), __ATOMIC_ACQUIRE);
}

}  // namespace

SyncGeometry::SyncGeometry(Shape shape, int members, size_t size)
    : header_size(round_up(ready_flag(SyncBuffer::relay_steps(members)), cache_line)) {
  const int ports = std::max(1, ports_within_host(shape) + ports_between_hosts(shape));
  const size_t room = (size - header_size) / (2 * static_cast<size_t>(ports));
  if (room < 2 * word) {
    fail("a group of ", members, " PEs on ", shape.hosts, " hosts, with up to ",
         shape.most_on_a_host, " on one, is too large to synchronise; spread the PEs more evenly");
  }
  const size_t lines = std::min(room, max_sync_value + cache_line) / cache_line;
  cell_size = lines > 0 ? lines * cache_line : std::bit_floor(room);
  capacity = std::min(cell_size - word, max_sync_value);
}

SyncBuffer::SyncBuffer(const GroupResources& resources, const Layout& layout, int members,
                       SyncSite site, GroupMonitor& monitor)
    : memory_(resources.memory),
      progress_(resources.progress),
      context_(resources.context),
      monitor_(monitor),
      site_(site),
      own_(resources.memory[site.start.segment].base() + site.start.offset),
      geometry_(shape_of(layout), members, site.size),
      between_hosts_(layout.leads() && layout.hosts() > 1) {
  const Shape shape = shape_of(layout);
  const auto locals = static_cast<int>(layout.locals.size());
  within_ = connect(level_within_host(shape, layout.place, locals), layout.locals, 0);
  if (between_hosts_) {
    between_ =
        connect(level_between_hosts(shape, layout.host), layout.leaders, ports_within_host(shape));
  }
}

Level<SyncBuffer::Port> SyncBuffer::connect(const Level<SyncLink>& level, std::span<const int> pes,
                                            int first_port) const {
  const auto offset_of = [&](int port) {
    return geometry_.header_size + 2 * geometry_.cell_size * static_cast<size_t>(first_port + port);
  };
  const auto end_of = [&](const SyncLink& link) {
    const int pe = pes[static_cast<size_t>(link.peer)];
    const Address outbox = site_.start + offset_of(link.peer_port);
    return Port{pe, own_ + offset_of(link.port), outbox, memory_.mapped(outbox, pe)};
  };
  Level<Port> ends;
  for (const SyncLink& child : level.children) ends.children.push_back(end_of(child));
  if (level.parent) ends.parent = end_of(*level.parent);
  for (const Exchange<SyncLink>& exchange : level.exchanges) {
    Exchange<Port>& connected = ends.exchanges.emplace_back();
    connected.place = exchange.place;
    for (const SyncLink& other : exchange.others) connected.others.push_back(end_of(other));
  }
  return ends;
}

void SyncBuffer::round(std::span<std::byte> value, Combine combine) {
  monitor_.check_members();
  monitor_.enter_round(++rounds_);
  reduce_up(within_, value, combine);
  if (between_hosts_) {
    reduce_up(between_, value, combine);
    broadcast_down(between_, value);
  }
  broadcast_down(within_, value);
}

void SyncBuffer::sync_host() {
  reduce_up(within_, {}, nullptr);
  broadcast_down(within_, {});
}

void SyncBuffer::enter_host() {
  monitor_.check_members();
  monitor_.enter_round(rounds_ + 1);
  sync_host();
}

void SyncBuffer::sync_leaders() {
  reduce_up(between_, {}, nullptr);
  broadcast_down(between_, {});
}

void SyncBuffer::reduce_up(Level<Port>& level, std::span<std::byte> value, Combine combine) {
  for (Port& child : level.children) {
    const std::byte* theirs = receive(child);
    if (combine != nullptr) combine(value.data(), value.data(), theirs, value.size());
    discard(child, value.size());
  }
  if (level.parent) {
    Port& parent = *level.parent;
    send(parent, value);
    copy_value(value.data(), receive(parent), value.size());
    discard(parent, value.size());
  }
  for (Exchange<Port>& exchange : level.exchanges) exchange_values(exchange, value, combine);
}

void SyncBuffer::broadcast_down(Level<Port>& level, std::span<const std::byte> value) {
  // The last child has the most children of its own.
  std::for_each(level.children.rbegin(), level.children.rend(),
                [&](Port& child) { send(child, value); });
}

void SyncBuffer::exchange_values(Exchange<Port>& exchange, std::span<std::byte> value,
                                 Combine combine) {
  for (Port& other : exchange.others) send(other, value);

  std::array<std::byte, max_sync_value> earlier;
  const std::byte* so_far = nullptr;
  const auto take = [&](const std::byte* next, std::byte* out) {
    if (so_far != nullptr && combine != nullptr) combine(out, so_far, next, value.size());
    so_far = so_far == nullptr ? next : out;
  };
  const auto own_place = exchange.others.begin() + exchange.place;
  std::for_each(exchange.others.begin(), own_place,
                [&](Port& other) { take(receive(other), earlier.data()); });
  take(value.data(), value.data());
  std::for_each(own_place, exchange.others.end(),
                [&](Port& other) { take(receive(other), value.data()); });

  for (Port& other : exchange.others) discard(other, value.size());
}

inline uint64_t SyncBuffer::flag_for(uint64_t sequence) const {
  return (monitor_.signature() & ~sequence_bits) | (sequence & sequence_bits) | always_set;
}

void SyncBuffer::send(Port& end, std::span<const std::byte> value) {
  const size_t cell = cell_offset(++end.sent);
  if (end.mapped_outbox != nullptr) [[likely]] {
    copy_value(end.mapped_outbox + cell + word, value.data(), value.size());
    return store_flag(end.mapped_outbox + cell, flag_for(end.sent));
  }
  signal(end.pe, end.outbox + cell, flag_for(end.sent), end.outbox + cell + word, value);
}

const std::byte* SyncBuffer::receive(Port& end) {
  const std::byte* cell = end.inbox + cell_offset(++end.received);
  await(cell, flag_for(end.received), end.pe);
  return cell + word;
}

void SyncBuffer::discard(Port& end, size_t size) {
  if (!site_.borrowed) return;
  std::byte* cell = end.inbox + cell_offset(end.received);
  std::memset(cell + word, 0, size);
  store_flag(cell, 0);
}

void SyncBuffer::relay(int step, Hop hop, std::span<const std::byte> data, Address landing) {
  if (hop.from != Hop::nobody) signal(hop.from, site_.start + ready_flag(step), 1, landing, {});
  if (hop.to != Hop::nobody) {
    consume(ready_flag(step), hop.to);
    signal(hop.to, site_.start + landed_flag(step), 1, landing, data);
  }
  if (hop.from != Hop::nobody) consume(landed_flag(step), hop.from);
}

int SyncBuffer::relay_steps(int members) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(members))) + 1;
}

Address SyncBuffer::spare_word() const { return site_.start + spare_offset; }

void SyncBuffer::erase() { std::memset(own_, 0, site_.size); }

void SyncBuffer::signal(int pe, Address flag, uint64_t value, Address landing,
                        std::span<const std::byte> data) {
  const Signal signal{.address = flag, .value = value, .op = SignalOp::set, .awaited = true};
  context_.put_signal(landing, data.data(), data.size(), signal, pe, Mode::blocking);
}

// A flag with a different signature never matches, so correct calls pay nothing for the check.
void SyncBuffer::await(const std::byte* flag, uint64_t value, int pe) {
  for (Backoff backoff(progress_); load_flag(flag) != value;) {
    if (backoff.pause([] { return "a collective"; })) return await_long(flag, value, pe, backoff);
  }
}

void SyncBuffer::await_long(const std::byte* flag, uint64_t value, int pe, Backoff& backoff) {
  GroupMonitor::LongWait wait(monitor_, pe);
  const auto describe = [&] {
    return monitor_.describe_wait(pe, [&] { return load_flag(flag) == value; });
  };
  // The kernel may write a flag byte by byte, so a wrong signature counts only if it persists.
  constexpr std::chrono::milliseconds settling_time{100};
  uint64_t suspect = 0;
  Clock::duration suspect_since{};
  for (uint64_t seen = 0; (seen = load_flag(flag)) != value;) {
    if (!backoff.pause(describe)) continue;
    if (std::exchange(suspect, seen) != seen) suspect_since = backoff.waited();
    if ((seen & always_set) != 0 && ((seen ^ value) & sequence_bits) == 0 &&
        backoff.waited() - suspect_since > settling_time && load_flag(flag) == seen) {
      wait.report_mismatch();
    }
    wait.review(backoff.waited());
  }
}

void SyncBuffer::consume(size_t flag, int pe) {
  await(own_ + flag, 1, pe);
  store_flag(own_ + flag, 0);
}

}  // namespace transom
