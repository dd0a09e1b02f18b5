#include "route/node.h"

#include "base/log.h"
#include "memory/limits.h"
#include "memory/memory_file.h"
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

std::vector<Descriptor> ask_for(Node::Parts& node, int pe, Purpose memory) {
  const std::chrono::seconds timeout(node.settings.peer_timeout);
  Dialer dialer = node.connector.dial(pe, memory, timeout);
  dialer.be_patient();
  try {
    return dialer.wait().descriptors;
  } catch (const Error& error) {
    fail("lost ", node.census.directory.name_of(pe), ": ", error.what());
  }
}

void map_neighbours(Node::Parts& node) {
  const Directory& directory = node.census.directory;
  for (const int pe : neighbours_in_turn(directory)) {
    const std::vector<Descriptor> descriptors = ask_for(node, pe, Purpose::memory);
    try {
      node.backing.attach(pe, descriptors);
    } catch (const Error& error) {
      fail("cannot map the memory of ", directory.name_of(pe), ": ", error.what());
    }
  }
}

// Two GPUs of a host need not reach each other. Messages then carry the data.
void map_gpu_pieces(Node::Parts& node) {
  const Directory& directory = node.census.directory;
  for (const int pe : neighbours_in_turn(directory)) {
    if (!node.gpus.wants_piece_of(pe)) continue;
    const std::vector<Descriptor> piece = ask_for(node, pe, Purpose::gpu_memory);
    try {
      node.gpus.attach(pe, piece);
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
      pieces(registrar, networks.registry(), memory, census.directory, this->settings,
             notices_of(*this)),
      buffers(registrar, networks.registry(), memory, gpus),
      connector(census, networks, engine, memory, pieces, this->settings, counters, *this,
                std::move(on_failure)),
      survival(census.directory, engine, connector),
      vigil(census.directory, engine, connector, this->settings,
            [this](Peer& peer, const std::string& cause) { survival.condemn(peer, cause); }),
      survey(engine, connector, memory),
      herald(census.directory, engine, connector, vigil, survival, std::move(on_exit)),
      lanes(networks.fabric(), networks.registry(), engine) {}

void Node::Parts::receive(Visitor visitor) {
  const bool for_gpu = visitor.purpose() == Purpose::gpu_memory;
  if (!for_gpu && visitor.purpose() != Purpose::memory) return herald.receive(std::move(visitor));
  if (census.directory.share_memory(census.directory.pe(), visitor.pe())) {
    visitor.answer(Verdict::yes, for_gpu ? gpus.latest_piece() : backing.descriptors());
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
    case Note::Topic::peek:
    case Note::Topic::peeked: return survey.take(peer, note);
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
  if (settings.hang_report > 0) {
    const std::chrono::duration<double> time(settings.hang_report);
    parts_->engine.report_waits(pe(), std::chrono::round<Clock::duration>(time));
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
    // Last, so that under a memlock limit it is the heap that is staged.
    const size_t heap_size = round_up(settings().symmetric_size, huge_page_size);
    if (heap_size == 0) return;
    prepare_growth(SegmentId::heap, heap_size);
    commit_growth(SegmentId::heap);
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

size_t Node::heap_capacity() const { return parts_->backing.arena(SegmentId::heap).capacity(); }

size_t Node::open_gpu_heap() {
  const size_t capacity = parts_->gpus.open_heap();
  const std::lock_guard lock(parts_->engine);
  parts_->connector.messenger().open_gpu_port(parts_->gpus.gpu());
  return capacity;
}

void Node::prepare_growth(SegmentId segment, size_t size) {
  const size_t old_size = memory()[segment].size();
  if (segment == SegmentId::gpu) {
    parts_->gpus.grow(size);
  } else {
    parts_->backing.arena(segment).grow(size);
  }
  try {
    parts_->pieces.add({segment, old_size}, size - old_size);
  } catch (...) {
    cancel_growth(segment);
    throw;
  }
}

void Node::commit_growth(SegmentId segment) {
  if (segment != SegmentId::gpu) {
    return parts_->memory[segment].resize(parts_->backing.arena(segment).size());
  }
  map_gpu_pieces(*parts_);
  parts_->memory[segment].resize(parts_->gpus.heap_size());
}

void Node::cancel_growth(SegmentId segment) noexcept {
  const size_t old_size = memory()[segment].size();
  parts_->pieces.remove({segment, old_size});
  if (segment == SegmentId::gpu) return parts_->gpus.shrink(old_size);
  parts_->backing.arena(segment).shrink(old_size);
}

Grant Node::register_buffer(std::span<std::byte> buffer, bool on_demand) {
  return parts_->buffers.add(buffer, on_demand);
}

void Node::release_buffer(const void* start) { parts_->buffers.remove(start); }
Grant Node::grant_at(const void* pointer) const { return parts_->buffers.grant_at(pointer); }

void Node::leave() { parts_->connector.messenger().leave(); }
void Node::announce_exit() { parts_->herald.announce_exit(); }
void Node::end_job(const std::string& cause) noexcept { parts_->herald.end_job(cause); }

void Node::say_farewell(const std::string& why) noexcept { parts_->herald.say_farewell(why); }

void Node::set_deadline(Clock::duration deadline) {
  const std::lock_guard lock(parts_->engine);
  parts_->vigil.set_deadline(deadline);
}

std::vector<std::optional<uint64_t>> Node::survey(Address word, std::span<const int> pes) {
  return parts_->survey.read(word, pes);
}

void Node::abandon(int pe, const std::string& cause) {
  Peer& peer = parts_->connector.peer(pe);
  const std::lock_guard lock(parts_->engine);
  peer.fail(cause);
}

}  // namespace transom
