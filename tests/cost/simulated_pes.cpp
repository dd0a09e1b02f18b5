#include "cost/simulated_pes.h"

#include <cstdio>

#include "control/job_info.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "registration/registration_table.h"
#include "transport/socket/interfaces.h"
#include "transport/socket/socket_transport.h"

namespace transom::test {

using namespace std::chrono_literals;

SimulatedPes::Host::Host(SimulatedPes& all, int first)
    : memory(0, all.width_),
      resources{memory, all.batch_memory_, all.mailbox_, Settings().queue_depth} {
  memory.add({all.heap_of(first), heap_size}, true);
  std::vector<int> ranks{0};
  for (int rank = 1; rank < all.width_; ++rank) {
    memory[SegmentId::heap].attach(rank, Mapping(all.heap_of(first + rank), 0));
    ranks.push_back(rank);
  }
  memory.relay_for(ranks);
}

SimulatedPes::SimulatedPes(int hosts, int pes_of_a_host, const Settings& settings)
    : hosts_(hosts),
      width_(pes_of_a_host),
      sockets_(open_socket_transport(settings, counters_)),
      nic_(open_verbs_transport(settings, counters_)),
      socket_worker_(sockets_->open_worker({.poller = &poller_})),
      nic_worker_(nic_->open_worker({.poller = &poller_, .expected_connections = hosts + 1U})),
      heaps_(map_private(size() * cache_line + heap_size)),
      region_(nic_->register_memory(heaps_.range(), Access::symmetric, Paging::pinned)),
      files_{create_memory_file("heap"), create_memory_file("control")},
      ports_(size()) {
  for (const Descriptor& file : files_) lengthen_memory_file(file.get(), GiB);
  for (int host = 0; host < hosts; ++host) host_memories_.emplace_back(*this, host * width_);
}

SimulatedPes::~SimulatedPes() { stop(); }

void SimulatedPes::stop() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

void SimulatedPes::merge(std::span<std::byte> bytes) {
  if (!thread_.joinable()) return start(load_unaligned<Secret>(bytes.data()));
  const size_t each = bytes.size() / size();
  for (int pe = 1; pe < size() && each != 0; ++pe) {
    const int first_of_host = pe / width_ * width_;
    copy_bytes(each == sizeof(int) ? bytes_of(first_of_host) : bytes_of(ports_[pe]),
               &bytes[pe * each]);
  }
}

// Only the PEs that the real one may call listen, so that any other call fails.
void SimulatedPes::start(const Secret& secret) {
  std::vector<IpAddress> addresses;
  for (const Interface& interface : local_interfaces()) addresses.push_back(interface.address);
  for (int pe = 1; pe < size(); ++pe) {
    ports_[pe] = 1;
    if (pe >= width_ && pe % width_ != 0 && pe != size() - 1) continue;
    Descriptor socket = pe < width_ ? listen_unix(socket_name(secret, pe)) : listen_tcp({}, {});
    if (pe >= width_) ports_[pe] = SocketAddress(socket).port();
    listeners_.emplace_back(
        poller_, std::move(socket), Listener::Identity{pe, size(), secret}, addresses,
        [this, pe](IncomingConnection incoming) { accept(pe, std::move(incoming)); });
  }
  thread_ = std::thread([this] {
    while (!stopping_) {
      std::unique_lock lock(mutex_);
      bool moved = socket_worker_->poll(PollMode::thorough);
      moved |= nic_worker_->poll(PollMode::thorough);
      lock.unlock();
      if (!moved) std::this_thread::sleep_for(100us);
    }
  });
}

void SimulatedPes::accept(int pe, IncomingConnection incoming) {
  const auto kind = static_cast<ControlKind>(incoming.kind());
  if (kind == ControlKind::memory) {
    incoming.answer(Verdict::yes, std::array{files_[0].get(), files_[1].get()});
    return;
  }
  // The last PE gets requests for its own heap, which is not the first of its host.
  const Host& host =
      pe % width_ == 0 ? host_memories_[pe / width_] : host_memories_.emplace_back(*this, pe);
  Peer& peer =
      peers_.try_emplace(pe, static_cast<PeerOwner&>(*this), host.resources, pe, "").first->second;
  if (kind == ControlKind::socket) {
    return peer.adopt_socket(*socket_worker_, incoming.answer(Verdict::yes), false);
  }
  std::unique_ptr<MessageStream> stream = peer.make_nic_stream(*nic_worker_, 1);
  stream->connection().connect(load_unaligned<ConnectionEnd>(incoming.payload().data()).address,
                               {});
  ControlPayload reply{};
  copy_bytes(bytes_of(ConnectionEnd{stream->connection().address(), 1}), reply.data());
  peer.adopt_nic_stream(stream);
  send_record(incoming.answer(Verdict::yes), reply);
}

// Returns the reply, if one is due.
std::string SimulatedPes::answer(int pe, std::span<const std::byte> message) {
  const auto head = load_unaligned<ControlHead>(message.data());
  const std::span payload = message.subspan(sizeof head);
  const ControlHead yes{ControlKind::reply, head.number, static_cast<uint64_t>(Verdict::yes)};
  const std::string reply(payload_of(yes));
  if (head.kind == ControlKind::keys) {
    const Piece piece{0, heap_size, region_->remote() + pe * cache_line, SegmentId::heap, 1};
    return reply + std::string(payload_of(piece));
  }
  if (head.kind == ControlKind::reply) {
    ++answers_;
    if (head.subject == static_cast<uint64_t>(Verdict::yes)) ++granted_;
  }
  if (head.kind != ControlKind::connect_rdma) return {};
  Connection& end = *direct_ends_.emplace_back(Peer::make_passive_end(*nic_worker_, 1));
  end.connect(body_of<ConnectionEnd>(payload).address, {});
  return reply + std::string(payload_of(ConnectionEnd{end.address(), 1, region_->remote()}));
}

void SimulatedPes::take_control(Peer& peer, std::span<const std::byte> message) {
  const std::string reply = answer(peer.pe(), message);
  if (!reply.empty()) peer.link()->send({.kind = Kind::control}, std::as_bytes(std::span(reply)));
}

// The real PE's tunnels carry only control messages here, and a frame has whole ones.
void SimulatedPes::take_tunnelled(const Header& header, std::span<const std::byte> payload) {
  const int pe = std::bit_cast<TunnelEnds>(header.subject).to;
  while (header.kind == Kind::tunnel && !payload.empty()) {
    const auto inner = load_unaligned<Header>(payload.data());
    if (inner.kind != Kind::control) fail("data took a tunnel");
    const std::string reply = answer(pe, payload.subspan(sizeof inner, inner.size));
    if (!reply.empty()) tunnel(pe, reply);
    payload = payload.subspan(sizeof inner + inner.size);
  }
}

void SimulatedPes::tunnel(int pe, const std::string& message) {
  const Header inner{.kind = Kind::control, .size = static_cast<uint32_t>(message.size())};
  const std::string frame = std::string(payload_of(inner)) + message;
  peers_.at(pe / width_ * width_)
      .nic_stream()
      ->send({.kind = Kind::tunnel, .subject = std::bit_cast<uint64_t>(TunnelEnds{pe, 0})},
             std::as_bytes(std::span(frame)));
}

void SimulatedPes::lose(Peer& peer, const std::string& cause, Fault /*fault*/) noexcept {
  std::fprintf(stderr, "PE %d has lost the real one: %s\n", peer.pe(), cause.c_str());
  std::abort();
}

uint64_t SimulatedPes::word(int pe, size_t offset) {
  const std::lock_guard lock(mutex_);
  return load_unaligned<uint64_t>(heap_of(pe) + offset);
}

void SimulatedPes::add_through_relay() {
  const std::lock_guard lock(mutex_);
  for (int host = 1; host < hosts_; ++host) {
    Batch batch(batch_memory_);
    for (uint64_t rank = 1; rank < static_cast<uint64_t>(width_); ++rank) {
      batch.atomic(relayed::address({SegmentId::heap, 0}, rank << relayed::rank_shift(width_)),
                   {AtomicOp::add, 8, 1}, nullptr);
    }
    MessageStream::Sender sender;
    peers_.at(host * width_).nic_stream()->submit(batch.unsent(), sender);
  }
}

uint64_t SimulatedPes::sum_of_neighbours() {
  uint64_t sum = 0;
  return pread(files_[0].get(), &sum, sizeof sum, 0) == sizeof sum ? sum : 0;
}

int SimulatedPes::ask_for_direct_connections(int count) {
  std::unique_lock lock(mutex_);
  for (int host = 1; host <= count; ++host) {
    const Connection& end = *direct_ends_.emplace_back(Peer::make_passive_end(*nic_worker_, 1));
    tunnel(host * width_ + 2,
           std::string(payload_of(ControlHead{ControlKind::connect_rdma, 1, counted_connection}))
               .append(payload_of(ConnectionEnd{end.address(), 1})));
  }
  while (answers_ < count) {
    lock.unlock();
    std::this_thread::sleep_for(1ms);
    lock.lock();
  }
  return granted_;
}

}  // namespace transom::test
