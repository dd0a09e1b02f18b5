#include "collective/sync_buffer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace transom {
namespace {

constexpr size_t word = sizeof(uint64_t);

// The header: the spare word, and two flags for each step of a relay.
constexpr size_t spare_offset = word;
size_t ready_flag(int step) { return 2 * word * static_cast<size_t>(step + 1); }
size_t landed_flag(int step) { return ready_flag(step) + word; }

Shape shape_of(const Layout& layout) { return {layout.hosts(), layout.most_on_a_host}; }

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

SyncBuffer::SyncBuffer(const SymmetricMemory& memory, const Layout& layout, int members,
                       SyncSite site, GroupMonitor& monitor, Transfers& transfers)
    : memory_(memory),
      transfers_(transfers),
      monitor_(monitor),
      site_(site),
      own_(memory[site.start.segment].base() + site.start.offset),
      geometry_(shape_of(layout), members, site.size),
      flag_wait_(monitor) {
  const Shape shape = shape_of(layout);
  const auto locals = static_cast<int>(layout.locals.size());
  within_ = connect(level_within_host(shape, layout.place, locals), layout.locals, 0);
  if (layout.leads() && layout.hosts() > 1) {
    between_ =
        connect(level_between_hosts(shape, layout.host), layout.leaders, ports_within_host(shape));
  }
  plan_up(between_, leader_steps_);
  plan_down(between_, leader_steps_);
  plan_up(within_, host_steps_);
  all_steps_ = host_steps_;
  all_steps_.insert(all_steps_.end(), leader_steps_.begin(), leader_steps_.end());
  plan_down(within_, host_steps_);
  plan_down(within_, all_steps_);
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

void SyncBuffer::plan_up(Level<Port>& level, std::vector<Step>& steps) {
  using enum Step::Kind;
  for (Port& child : level.children) steps.push_back({combine, &child});
  if (level.parent) steps.insert(steps.end(), {{send, &*level.parent}, {replace, &*level.parent}});
  for (Exchange<Port>& each : level.exchanges) {
    for (Port& other : each.others) steps.push_back({send, &other});
    for (Port& other : each.others) {
      steps.push_back({&other == &each.others.back() ? exchange : keep, &other, &each});
    }
  }
}

void SyncBuffer::plan_down(Level<Port>& level, std::vector<Step>& steps) {
  // The last child has the most children of its own.
  std::for_each(level.children.rbegin(), level.children.rend(), [&](Port& child) {
    steps.push_back({Step::Kind::send, &child});
  });
}

Async<> SyncBuffer::enter_host() {
  monitor_.check_members();
  monitor_.enter_round(rounds_ + 1);
  return sync_host();
}

inline uint64_t SyncBuffer::flag_for(uint64_t sequence) const {
  return (monitor_.signature() & ~sequence_bits) | (sequence & sequence_bits) | always_set;
}

inline void SyncBuffer::discard(const Port& port) {
  if (!site_.borrowed) return;
  std::memset(latest_cell(port) + word, 0, size_);
  store_flag(latest_cell(port), 0);
}

inline Task* SyncBuffer::send(Port& port) {
  const size_t cell = cell_offset(++port.sent);
  if (port.mapped_outbox == nullptr) [[unlikely]] {
    return transfers_
        .signal(port.pe, port.outbox + cell, flag_for(port.sent), port.outbox + cell + word,
                {value(), size_})
        .task();
  }
  copy_value(port.mapped_outbox + cell + word, value(), size_);
  store_flag(port.mapped_outbox + cell, flag_for(port.sent));
  return nullptr;
}

inline void SyncBuffer::take_message(const Step& step) {
  ++step.port->received;
  if (step.kind == Step::Kind::keep || (size_ == 0 && !site_.borrowed)) return;
  if (step.kind == Step::Kind::exchange) {
    if (size_ != 0) combine_exchange(*step.exchange);
    for (const Port& other : step.exchange->others) discard(other);
    return;
  }
  const std::byte* theirs = latest_cell(*step.port) + word;
  if (step.kind == Step::Kind::replace) {
    copy_value(value(), theirs, size_);
  } else if (size_ != 0) {
    combine_(value(), value(), theirs, size_);
  }
  discard(*step.port);
}

Task::Status SyncBuffer::advance() {
  for (Status status = Status::waiting;; status = Status::stepped) {
    if (sending_ != nullptr) [[unlikely]] {
      // Taken out, since it may throw.
      Task* sending = std::exchange(sending_, nullptr);
      if (const Status sent = sending->advance(); sent != Status::finished) {
        sending_ = sending;
        return std::max(sent, status);
      }
      status = Status::stepped;
    }
    if (next_ == end_) break;
    Port& port = *next_->port;
    if (next_->kind == Step::Kind::send) {
      sending_ = send(port);
    } else {
      const uint64_t sequence = port.received + 1;
      if (flag_wait_.until(port.inbox + cell_offset(sequence), flag_for(sequence), port.pe)) {
        return status;
      }
      take_message(*next_);
    }
    ++next_;
  }
  for (size_t block = 0; block < kept_.count; ++block) {
    copy_value(kept_.to + block * kept_.size, value() + kept_.offset + block * kept_.stride,
               kept_.size);
  }
  return Status::finished;
}

[[gnu::flatten]] void SyncBuffer::wait(Progress& progress) { wait_for(progress, *this); }

[[gnu::noinline]] std::string SyncBuffer::describe() const {
  return sending_ != nullptr ? sending_->describe() : flag_wait_.describe();
}

void SyncBuffer::review(Clock::duration waited) {
  if (sending_ == nullptr) flag_wait_.review(waited);
}

void SyncBuffer::combine_exchange(Exchange<Port>& exchange) {
  std::array<std::byte, max_sync_value> earlier;
  const std::byte* so_far = nullptr;
  const auto add = [&](const std::byte* next, std::byte* out) {
    if (so_far != nullptr) combine_(out, so_far, next, size_);
    so_far = so_far == nullptr ? next : out;
  };
  const auto own_place = exchange.others.begin() + exchange.place;
  std::for_each(exchange.others.begin(), own_place,
                [&](const Port& other) { add(latest_cell(other) + word, earlier.data()); });
  add(value(), value());
  std::for_each(own_place, exchange.others.end(),
                [&](const Port& other) { add(latest_cell(other) + word, value()); });
}

Async<> SyncBuffer::relay(int step, Hop hop, std::span<const std::byte> data, Address landing) {
  const size_t ready = ready_flag(step);
  const size_t landed = landed_flag(step);
  if (hop.from != Hop::nobody) {
    co_await transfers_.signal(hop.from, site_.start + ready, 1, landing, {});
  }
  if (hop.to != Hop::nobody) {
    co_await Async<>(flag_wait_.until(own_ + ready, 1, hop.to));
    store_flag(own_ + ready, 0);
    co_await transfers_.signal(hop.to, site_.start + landed, 1, landing, data);
  }
  if (hop.from != Hop::nobody) {
    co_await Async<>(flag_wait_.until(own_ + landed, 1, hop.from));
    store_flag(own_ + landed, 0);
  }
}

int SyncBuffer::relay_steps(int members) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(members))) + 1;
}

Address SyncBuffer::spare_word() const { return site_.start + spare_offset; }

void SyncBuffer::erase() { std::memset(own_, 0, site_.size); }

}  // namespace transom
