#include "control/tunnels.h"

#include <algorithm>
#include <bit>

namespace transom {

class Tunnels::Tunnel final : public Connection {
 public:
  Tunnel(Tunnels& owner, Receiver& receiver, int pe)
      : owner_(owner),
        receiver_(receiver),
        ends_{owner.host_map_.pe(), pe},
        middle_(owner.peers_.find(owner.routes_.middle_of(ends_.from, pe))) {}

  void close(Closing /*closing*/) noexcept override { is_closed_ = true; }

  size_t send(std::span<const iovec> parts) override {
    const uint64_t before = sent_;
    std::vector<std::byte> payload;
    for (size_t used = 0; !parts.empty() && sent_ - acknowledged_ < window_;) {
      MessageStream* link = owner_.find_room(middle_);
      if (link == nullptr) {
        if (!std::exchange(awaits_room_, true)) owner_.backlog_of(middle_).senders.push_back(this);
        break;
      }
      for (payload.clear(); !parts.empty() && payload.size() < max_tunnel_payload;) {
        const auto* next = static_cast<const std::byte*>(parts[0].iov_base) + used;
        const size_t size = std::min(parts[0].iov_len - used, max_tunnel_payload - payload.size());
        payload.insert(payload.end(), next, next + size);
        if ((used += size) < parts[0].iov_len) continue;
        parts = parts.subspan(1);
        used = 0;
      }
      link->send(header(Kind::tunnel), payload);
      sent_ += payload.size();
    }
    return sent_ - before;
  }

  void take(Kind kind, std::span<const std::byte> payload) {
    if (is_closed_) return;
    if (kind == Kind::tunnel_ack) {
      acknowledged_ = body_of<uint64_t>(payload);
      return receiver_.writable();
    }
    if (kind == Kind::tunnel) {
      received_ += payload.size();
      receiver_.receive(payload);
    }
    if (kind == Kind::tunnel_query || received_ - received_at_ack_ >= window_ / 2) {
      owner_.send(middle_, header(Kind::tunnel_ack), bytes_of(received_at_ack_ = received_));
    }
  }

  void resume() {
    awaits_room_ = false;
    if (!is_closed_) receiver_.writable();
  }

  bool is_drained(MessageStream& stream) {
    if (is_closed_ || middle_.health().failed()) return true;
    if (!last_own_byte_) {
      last_own_byte_ = stream.end();
      stream.send_buffered();
    }
    if (acknowledged_ >= *last_own_byte_) return true;
    if (sent_ >= *last_own_byte_ && !std::exchange(has_queried_, true)) {
      owner_.send(middle_, header(Kind::tunnel_query), {});
    }
    return false;
  }

 private:
  Header header(Kind kind) const {
    return {.kind = kind, .subject = std::bit_cast<uint64_t>(ends_)};
  }

  Tunnels& owner_;
  Receiver& receiver_;
  TunnelEnds ends_;
  Peer& middle_;
  // The middle may hold that much from each host for a PE that is stopped.
  size_t window_ = std::clamp(16 * MiB / owner_.host_map_.hosts(), max_tunnel_payload, 256 * KiB);
  uint64_t sent_ = 0;
  uint64_t acknowledged_ = 0;
  // Once this PE has stopped relaying. What follows only answers a peer that has not.
  std::optional<uint64_t> last_own_byte_;
  bool has_queried_ = false;
  uint64_t received_ = 0;
  uint64_t received_at_ack_ = 0;
  bool awaits_room_ = false;
  bool is_closed_ = false;
};

Tunnels::Tunnels(const HostMap& host_map, const Routes& routes, ProgressEngine& engine,
                 PeerTable& peers, const JobState& job,
                 std::function<MessageStream*(Peer&)> link_to)
    : host_map_(host_map),
      routes_(routes),
      engine_(engine),
      peers_(peers),
      job_(job),
      link_to_(std::move(link_to)) {}

MessageStream& Tunnels::stream_to(Peer& peer) {
  if (peer.tunnel_stream() == nullptr) peer.open_tunnel(*this);
  return *peer.tunnel_stream();
}

std::unique_ptr<Connection> Tunnels::open(Receiver& receiver, ConnectionOptions options) {
  engine_.start_polling();
  auto tunnel = std::make_unique<Tunnel>(*this, receiver, options.pe);
  tunnels_[options.pe] = tunnel.get();
  return tunnel;
}

void Tunnels::take(const Header& header, std::span<const std::byte> payload) {
  const auto [from, to] = std::bit_cast<TunnelEnds>(header.subject);
  const int self = host_map_.pe();
  if (std::min(from, to) < 0 || std::max(from, to) >= host_map_.pes() ||
      host_map_.local_rank_of(from) == host_map_.local_rank_of(to) ||
      (to != self && routes_.middle_of(from, to) != self)) {
    fail("it sent a frame for a tunnel that does not pass this PE");
  }
  if (to != self) return send(peers_.find(to), header, payload);
  Peer& sender = peers_.find(from);
  if (sender.health().failed()) return;
  stream_to(sender);
  tunnels_.at(from)->take(header.kind, payload);
}

bool Tunnels::is_drained(int pe) {
  const auto found = tunnels_.find(pe);
  return found == tunnels_.end() || found->second->is_drained(*peers_.find(pe).tunnel_stream());
}

bool Tunnels::are_drained() {
  bool all = true;
  for (const auto& [pe, tunnel] : tunnels_) all &= is_drained(pe);
  return all;
}

// A link that cannot be had is not the fault of the PE whose frame needs it.
MessageStream* Tunnels::find_link(Peer& next) try {
  return next.health().failed() ? nullptr : link_to_(next);
} catch (const Error& error) {
  peers_.lose(next, error.what(), Fault::local);
  return nullptr;
}

MessageStream* Tunnels::find_room(Peer& next) {
  const auto backlog = backlogs_.find(next.pe());
  if (backlog != backlogs_.end() && !backlog->second.frames.empty()) return nullptr;
  MessageStream* link = find_link(next);
  return link != nullptr && link->has_room() ? link : nullptr;
}

void Tunnels::send(Peer& next, const Header& header, std::span<const std::byte> payload) {
  // The last barrier crosses only links. Nobody waits for a frame after it.
  if (job_.has_said_goodbye()) return;
  if (MessageStream* link = find_room(next)) return link->send(header, payload);
  backlog_of(next).frames.push_back({header, {payload.begin(), payload.end()}});
}

Tunnels::Backlog& Tunnels::backlog_of(Peer& next) {
  if (!std::exchange(is_scheduled_, true)) engine_.schedule(*this);
  return backlogs_[next.pe()];
}

Task::Status Tunnels::advance() {
  bool moved = false;
  for (auto entry = backlogs_.begin(); entry != backlogs_.end();) {
    Peer& next = peers_.find(entry->first);
    Backlog& backlog = entry->second;
    moved |= work_off(next, backlog);
    const bool is_over = next.health().failed() || job_.has_said_goodbye() ||
                         (backlog.frames.empty() && backlog.senders.empty());
    entry = is_over ? backlogs_.erase(entry) : std::next(entry);
  }
  if (!(is_scheduled_ = !backlogs_.empty())) return Status::finished;
  return moved ? Status::moved : Status::waiting;
}

// Returns whether anything has left.
bool Tunnels::work_off(Peer& next, Backlog& backlog) {
  MessageStream* link = job_.has_said_goodbye() ? nullptr : find_link(next);
  if (link == nullptr || !link->has_room()) return false;
  for (; !backlog.frames.empty() && link->has_room(); backlog.frames.pop_front()) {
    link->send(backlog.frames.front().header, backlog.frames.front().payload);
  }
  while (!backlog.senders.empty() && link->has_room()) {
    Tunnel* sender = backlog.senders.front();
    backlog.senders.pop_front();
    sender->resume();
  }
  return true;
}

}  // namespace transom
