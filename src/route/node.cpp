#include "route/node.h"

#include "base/log.h"
#include "route/context.h"
#include "route/node_parts.h"

namespace transom {
namespace {

// A call to a neighbour with the memfds that it brings, and a few calls from others. If the service
// thread ran out instead, each PE would report that on its own.
constexpr size_t descriptors_to_meet = 16;

// Each starts with the PE after it, so that they do not all call the same one.
std::vector<int> neighbours_in_turn(const Directory& directory) {
  std::vector<int> pes;
  for (int distance = 1; distance < directory.pes(); ++distance) {
    const int pe = (directory.pe() + distance) % directory.pes();
    if (directory.share_memory(directory.pe(), pe)) pes.push_back(pe);
  }
  return pes;
}

Answer ask_for(Node::Parts& node, int pe, Purpose memory) {
  const std::chrono::seconds timeout(node.settings.peer_timeout);
  Dialer dialer = node.connector.dial(pe, memory, timeout);
  dialer.be_patient();
  try {
    return dialer.wait();
  } catch (const Error& error) {
    fail("lost ", node.census.directory.name_of(pe), ": ", error.what());
  }
}

void map_neighbours(Node::Parts& node) {
  const Directory& directory = node.census.directory;
  for (const int pe : neighbours_in_turn(directory)) {
    const Answer answer = ask_for(node, pe, Purpose::memory);
    try {
      node.backing.attach(pe, process_of_peer(answer.socket), answer.descriptors);
    } catch (const Error& error) {
      fail("cannot map the memory of ", directory.name_of(pe), ": ", error.what());
    }
  }
}

// Two GPUs of a host need not reach each other. Messages then carry the data.
void map_gpu_pieces(Node::Parts& node, Interval piece) {
  const Directory& directory = node.census.directory;
  for (const int pe : neighbours_in_turn(directory)) {
    if (!node.gpus.wants_piece_of(pe)) continue;
    const Answer answer = ask_for(node, pe, Purpose::gpu_memory);
    try {
      node.gpus.attach(pe, piece, answer.descriptors);
    } catch (const Error& error) {
      if (!node.settings.debug) continue;
      log_line(directory.pe(), concat("the GPU heap of PE ", pe, " is not mapped: ", error.what()));
    }
  }
}

void watch_circuits(Node::Parts& node) {
  if (node.networks.fabric() == nullptr) return;
  const auto look = [&node] {
    for (const CircuitFailure& failure : node.networks.fabric()->find_failed_circuits()) {
      for (auto& [pe, peer] : node.connector.messenger().peers()) {
        if (&peer.health() == failure.peer) peer.lost(failure.cause);
      }
    }
  };
  const std::lock_guard lock(node.engine);
  node.circuit_ticker.emplace(node.engine.poller(), look).set_interval(std::chrono::seconds(1));
}

Notify notices_of(Node::Parts& node) {
  return [&node](Purpose matter, const std::string& text) { node.herald.notify(matter, text); };
}

// A place is one number in a query.
constexpr unsigned segment_shift = 56;

void send_word(Visitor& visitor, const SymmetricMemory& memory) {
  const Address place{static_cast<SegmentId>(visitor.subject() >> segment_shift),
                      visitor.subject() & ((uint64_t{1} << segment_shift) - 1)};
  const std::byte* bytes = memory.resolve(place, sizeof(uint64_t), false);
  if (bytes == nullptr || place.segment == SegmentId::gpu) return;
  uint64_t word = 0;
  load_bytes(&word, bytes, sizeof word);
  send_reply(visitor, reply_of(word));
}

Query patient_query(const Node::Parts& node, int pe, Purpose purpose, uint64_t subject) {
  Dialer dialer =
      node.connector.dial(pe, purpose, std::chrono::seconds(node.settings.peer_timeout), subject);
  dialer.be_patient();
  return Query(std::move(dialer));
}

// It may lie idle for hours, through outages that a job which uses no OpenSHMEM then must outlive.
Descriptor kept_for_restart(Descriptor socket) {
  if (socket && SocketAddress(socket).family() != AF_UNIX) tune_idle_tcp(socket);
  return socket;
}

void register_segments(Node::Parts& node) {
  for (size_t i = 0; i < node.memory.count(); ++i) {
    const auto id = static_cast<SegmentId>(i);
    if (node.memory[id].writable()) node.pieces.add({id, 0}, node.memory[id].size());
  }
}

}  // namespace

Node::Parts::Parts(Bootstrap& bootstrap, Settings settings, const StaticData& statics,
                   size_t control_size, std::function<void(const std::string&)> on_failure,
                   ExitHandler on_exit)
    : settings(std::move(settings)),
      counters(this->settings.stats),
      census(take_census(bootstrap, this->settings, statics.identity)),
      memory(bootstrap.rank(), bootstrap.size()),
      backing(bootstrap, census.directory, this->settings, statics, control_size, memory),
      gpus(census, memory, this->settings, counters),
      engine(census.crowded),
      networks(bootstrap, census, this->settings, memory, counters, engine.poller()),
      registrar(networks.fabric(), gpus, census.directory, this->settings, notices_of(*this)),
      pieces(registrar, networks.registry(), memory, statics, backing.heap_limits().sharers,
             census.directory, this->settings, notices_of(*this)),
      buffers(registrar, networks.registry(), memory, gpus),
      connector(census, networks, engine, memory, pieces, this->settings, counters, *this,
                std::move(on_failure)),
      survival(census.directory, engine, connector),
      vigil(census.directory, engine, connector, this->settings,
            [this](Peer& peer, const std::string& cause) { survival.condemn(peer, cause); }),
      herald(census.directory, engine, connector, vigil, survival, std::move(on_exit)),
      lanes(networks.fabric(), networks.registry(), engine) {}

void Node::Parts::receive(Visitor visitor) {
  const int pe = census.directory.pe();
  switch (visitor.purpose()) {
    case Purpose::memory:
    case Purpose::gpu_memory:
      if (!census.directory.share_memory(pe, visitor.pe())) return;
      visitor.answer(Verdict::yes, visitor.purpose() == Purpose::memory ? backing.descriptors()
                                                                        : gpus.latest_piece());
      return;
    case Purpose::restart:
      if (visitor.pe() == 0 || TreeSockets::parent_of(visitor.pe()) != pe) return;
      tree.children[visitor.pe() - TreeSockets::child_of(pe, 0)] =
          kept_for_restart(visitor.answer(Verdict::yes));
      return;
    case Purpose::read_word: return send_word(visitor, memory);
    case Purpose::read_group:
      if (group_reader) send_reply(visitor, group_reader(visitor.subject()));
      return;
    default: return herald.receive(std::move(visitor));
  }
}

void Node::Parts::take_note(Peer& peer, const Note& note, const std::string& text) {
  switch (note.topic) {
    case Note::Topic::ping:
      if (!connector.messenger().leaving()) send_note(peer, {Note::Topic::pong});
      return;
    case Note::Topic::pong: return;
    case Note::Topic::failed:
    case Note::Topic::token: return survival.take(note, text);
    case Note::Topic::ending: return herald.hear_of_ending(note.subject != 0);
  }
  fail("it sent a note on no known topic");
}

Node::Node(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics,
           size_t control_size, Watching watching, FailureHandler on_failure, ExitHandler on_exit)
    : parts_(std::make_unique<Parts>(
          bootstrap, settings, statics, control_size,
          [this, handler = std::move(on_failure)](const std::string& cause) {
            handler(*this, cause);
          },
          std::move(on_exit))) {
  // A socket to each PE, and the queries and calls that may be open at once.
  make_room_for_descriptors(static_cast<size_t>(pes() + std::min(pes(), 256)) +
                            2 * descriptors_to_meet);
  if (settings.hang_report > 0) {
    const std::chrono::duration<double> time(settings.hang_report);
    parts_->engine.report_waits(std::chrono::round<Clock::duration>(time),
                                [this, time](const Progress::Description& describe) {
                                  parts_->herald.report_hang(Seconds{time}, describe);
                                });
  }
  together(bootstrap, [&] {
    parts_->lanes.open_first();
    try {
      if (settings.cuda.value_or(false)) parts_->gpus.opt_in();
    } catch (const Error& error) {
      fail("TRANSOM_CUDA is on, but ", error.what());
    }
    check_descriptors_available(descriptors_to_meet);
    parts_->engine.start(parts_->connector.messenger(), parts_->census.cpus);
  });
  try {
    meet_peers(bootstrap, watching);
  } catch (const JobError&) {
    // Every PE is here, and none may take another's end for a failure of its own.
    try {
      parts_->connector.messenger().stop_reporting();
    } catch (const Interrupted& failure) {
      if (watching == Watching::job) end_job(concat(current_call, ": ", failure.what()));
    }
    allgather(bootstrap, char{});
    throw;
  }
}

void Node::meet_peers(Bootstrap& bootstrap, Watching watching) {
  // First, since filling and pinning a large heap is where a PE is likeliest to be killed.
  if (watching == Watching::job) {
    together(bootstrap, [&] {
      watch_circuits(*parts_);
      if (bootstrap.has_launcher()) parts_->vigil.start();
    });
  }
  together(bootstrap, [&] {
    map_neighbours(*parts_);
    register_segments(*parts_);
  });
}

Node::~Node() = default;

const Directory& Node::directory() const { return parts_->census.directory; }
const SymmetricMemory& Node::memory() const { return parts_->memory; }
const Settings& Node::settings() const { return parts_->settings; }
const GpuMemory& Node::gpus() const { return parts_->gpus; }
const Counters& Node::counters() const { return parts_->counters; }
Progress& Node::progress() { return parts_->engine; }
Survival& Node::survival() { return parts_->survival; }
bool Node::uses_nic_atomics() const { return parts_->networks.nic_atomics(); }

std::string Node::describe() const {
  std::string text = parts_->networks.describe();
  if (const std::string& problem = parts_->backing.private_globals().problem(); !problem.empty()) {
    text +=
        concat("private global variables of neighbours are reached by message, as ", problem, "\n");
  }
  text.pop_back();  // the last line's end
  return text;
}

std::string_view Node::transport_to(int pe) const {
  switch (parts_->networks.carrier(pe)) {
    case Carrier::unix_socket: return "shm";
    case Carrier::verbs: return "verbs";
    case Carrier::tcp: break;
  }
  return "tcp";
}

void Node::knock(int pe) {
  try {
    parts_->connector.dial(pe, Purpose::knock, std::chrono::seconds(settings().peer_timeout))
        .wait();
  } catch (const Error& error) {
    fail(directory().name_of(this->pe()), " cannot call ", directory().name_of(pe), ": ",
         error.what());
  }
}

std::unique_ptr<Context> Node::open_context(bool shared) {
  return std::make_unique<Context>(*parts_, shared);
}

const HeapLimits& Node::heap_limits() const { return parts_->backing.heap_limits(); }

bool Node::registers_heaps() const { return parts_->networks.job_uses_verbs(); }

size_t Node::open_gpu_heap() {
  const size_t capacity = parts_->gpus.open_heap();
  const std::lock_guard lock(parts_->engine);
  parts_->connector.messenger().open_gpu_port(parts_->gpus.gpu());
  return capacity;
}

void Node::prepare_growth(SegmentId segment, Interval piece) {
  if (segment == SegmentId::gpu) {
    parts_->gpus.commit(piece);
  } else {
    parts_->backing.heap().commit(piece);
  }
  try {
    parts_->pieces.add({segment, piece.begin}, piece.size());
  } catch (...) {
    release(segment, piece);
    throw;
  }
}

void Node::commit_growth(SegmentId segment, Interval piece) {
  if (segment == SegmentId::gpu) {
    map_gpu_pieces(*parts_, piece);
  } else {
    parts_->gpus.unpin_host_heaps(piece);  // a copy beside these pages may have pinned older ones
  }
  parts_->memory[segment].resize(std::max(memory()[segment].size(), piece.end));
}

void Node::release(SegmentId segment, Interval pages) noexcept {
  parts_->connector.forget_pieces(segment, pages);
  parts_->pieces.remove({segment, pages.begin});
  if (segment == SegmentId::gpu) return parts_->gpus.release(pages);
  parts_->gpus.unpin_host_heaps(pages);
  parts_->backing.heap().release(pages);
}

Grant Node::register_buffer(std::span<std::byte> buffer, bool on_demand) {
  return parts_->buffers.add(buffer, on_demand);
}

void Node::release_buffer(const void* start) { parts_->buffers.remove(start); }
Grant Node::grant_at(const void* pointer) const { return parts_->buffers.grant_at(pointer); }

void Node::leave() { parts_->connector.messenger().leave(); }

void Node::call_tree_parent() {
  if (pe() == 0) return;
  const int parent = TreeSockets::parent_of(pe());
  Dialer dialer = parts_->connector.dial(parent, Purpose::restart,
                                         std::chrono::seconds(settings().peer_timeout));
  dialer.be_patient();
  std::optional<Answer> answer;
  try {
    wait_until(
        progress(), [&] { return survival().any_failed() || (answer = dialer.step()).has_value(); },
        [&] {
          return concat(directory().name_of(parent), " to take a connection; it may be stopped");
        });
  } catch (const Error&) {
    return;  // if that PE has died, the barrier will say so
  }
  const std::lock_guard lock(parts_->engine);
  if (answer) parts_->tree.parent = kept_for_restart(std::move(answer->socket));
}

TreeSockets Node::take_tree_sockets() {
  const std::lock_guard lock(parts_->engine);
  return std::move(parts_->tree);
}

bool Node::announce_exit() { return parts_->herald.announce_exit(Purpose::exit); }
void Node::confirm_exit() { parts_->herald.announce_exit(Purpose::confirm_exit); }
void Node::end_job(const std::string& cause) noexcept { parts_->herald.end_job(cause); }

void Node::say_farewell(const std::string& why) noexcept { parts_->herald.say_farewell(why); }

void Node::set_deadline(Clock::duration deadline) {
  const std::lock_guard lock(parts_->engine);
  parts_->vigil.set_deadline(deadline);
}

Query Node::read_word(int pe, Address word) const {
  return patient_query(*parts_, pe, Purpose::read_word,
                       static_cast<uint64_t>(word.segment) << segment_shift | word.offset);
}

Query Node::read_group(int pe, uint64_t group) const {
  return patient_query(*parts_, pe, Purpose::read_group, group);
}

void Node::set_group_reader(GroupReader reader) {
  const std::lock_guard lock(parts_->engine);
  parts_->group_reader = std::move(reader);
}

void Node::abandon(int pe, const std::string& cause) {
  Peer& peer = parts_->connector.peer(pe);
  const std::lock_guard lock(parts_->engine);
  peer.fail(cause);
}

}  // namespace transom
