#include "pe/local_pe.h"

#include <algorithm>

#include "control/query.h"
#include "pe/parts.h"

namespace transom {
namespace {

// A call to a neighbour with the memfds that it brings, and a few calls from others. If the
// progress thread ran out instead, each PE would report that on its own.
constexpr size_t descriptors_to_meet = 16;

// It may lie idle for hours, through outages that a job which uses no OpenSHMEM then must outlive.
Descriptor kept_for_restart(Descriptor socket) {
  if (socket && SocketAddress(socket).family() != AF_UNIX) tune_idle_tcp(socket);
  return socket;
}

}  // namespace

void LocalPe::Parts::serve_memory_and_restart() {
  serve_words(control, memory);
  const auto is_neighbour = [this](int pe) { return host_map.share_memory(host_map.pe(), pe); };
  control.handle(ControlKind::memory, [this, is_neighbour](ControlRequest& request) {
    if (is_neighbour(request.pe())) request.reply(Verdict::yes, {}, backing.descriptors());
  });
  control.handle(ControlKind::gpu_memory, [this, is_neighbour](ControlRequest& request) {
    if (is_neighbour(request.pe())) request.reply(Verdict::yes, {}, gpus.latest_piece());
  });
  control.handle(ControlKind::gpu_ipc, [this, is_neighbour](ControlRequest& request) {
    if (is_neighbour(request.pe()) && ipc_server) ipc_server->serve(request.reply(Verdict::yes));
  });
  control.handle(ControlKind::restart, [this](ControlRequest& request) {
    if (request.pe() == 0 || TreeSockets::parent_of(request.pe()) != host_map.pe()) return;
    tree.children[request.pe() - TreeSockets::child_of(host_map.pe(), 0)] =
        kept_for_restart(request.reply(Verdict::yes));
  });
}

// Each starts with the PE after it, so that they do not all call the same one.
std::vector<int> LocalPe::Parts::neighbours_in_turn() const {
  std::vector<int> pes;
  for (int distance = 1; distance < host_map.pes(); ++distance) {
    const int pe = (host_map.pe() + distance) % host_map.pes();
    if (host_map.share_memory(host_map.pe(), pe)) pes.push_back(pe);
  }
  return pes;
}

Answer LocalPe::Parts::ask_neighbour(int pe, ControlKind kind) {
  try {
    Dialer dialer = control.dial_patiently(pe, kind);
    // At the start this PE has nothing else to do, and many PEs of a host may share its core.
    if (kind == ControlKind::memory) return dialer.wait();
    std::optional<Answer> answer;
    wait_until(
        engine, [&] { return (answer = dialer.step()).has_value(); },
        [&] { return concat(host_map.name_of(pe), " to share its GPU heap"); });
    return std::move(answer).value_or(Answer{});
  } catch (const Error& error) {
    fail("lost ", host_map.name_of(pe), ": ", error.what());
  }
}

void LocalPe::Parts::map_neighbours() {
  for (const int pe : neighbours_in_turn()) {
    const Answer answer = ask_neighbour(pe, ControlKind::memory);
    try {
      backing.attach(pe, process_of_peer(answer.socket), answer.descriptors);
    } catch (const Error& error) {
      fail("cannot map the memory of ", host_map.name_of(pe), ": ", error.what());
    }
  }
}

LocalPe::LocalPe(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics,
                 Watching watching, JobState& job, FailureHandler on_failure,
                 EndingHandler on_ending)
    : parts_(std::make_unique<Parts>(
          bootstrap, settings, statics, job,
          [this, handler = std::move(on_failure)](const std::string& cause) {
            handler(*this, cause);
          },
          std::move(on_ending))) {
  // A socket to each PE, and the queries and calls that may be open at once.
  make_room_for_descriptors(static_cast<size_t>(pes() + std::min(pes(), 256)) +
                            2 * descriptors_to_meet);
  if (settings.hang_report > 0) {
    const std::chrono::duration<double> time(settings.hang_report);
    parts_->engine.report_waits(std::chrono::round<Clock::duration>(time),
                                [this, time](const Progress::Description& describe) {
                                  reporter().report_hang(Seconds{time}, describe);
                                });
  }
  parts_->serve_memory_and_restart();
  job.apply(JobEvent::start);
  together(bootstrap, [&] {
    parts_->workers.open_first();
    try {
      if (settings.cuda.value_or(false)) parts_->gpus.opt_in();
    } catch (const Error& error) {
      fail("TRANSOM_CUDA is on, but ", error.what());
    }
    parts_->may_use_gpu(pe()) = static_cast<std::byte>(parts_->gpus.may_be_used());
    check_descriptors_available(descriptors_to_meet);
    parts_->engine.start(parts_->peers, parts_->job_info.cpus);
  });
  try {
    connect_neighbours(bootstrap, watching);
  } catch (const JobError&) {
    // Every PE is here, and none may take another's end for a failure of its own.
    try {
      parts_->peers.finish();
    } catch (const Interrupted& failure) {
      if (watching == Watching::job) {
        if (job.apply(JobEvent::claim_report)) {
          reporter().abort_job(concat(current_call, ": ", failure.what()));
        }
        for (;;) pause();  // another thread is ending the process
      }
    }
    allgather(bootstrap, char{});
    throw;
  }
}

void LocalPe::connect_neighbours(Bootstrap& bootstrap, Watching watching) {
  // First, since filling and pinning large globals is where a PE is likeliest to be killed.
  if (watching == Watching::job) {
    together(bootstrap, [&] {
      if (bootstrap.has_launcher()) parts_->detector.start();
    });
  }
  together(bootstrap, [&] {
    parts_->map_neighbours();
    parts_->agree_on_gpu_flushes();
    parts_->memory.relay_for(host_map().pes_of(host_map().host()));
    parts_->channels.emplace(host_map(), parts_->backing,
                             Channels::Network{parts_->engine, parts_->networks, parts_->routes,
                                               parts_->peers, parts_->connections});
    for (size_t i = 0; i < memory().count(); ++i) {
      const auto id = static_cast<SegmentId>(i);
      if (memory()[id].writable()) parts_->registrations.add({id, 0}, memory()[id].size());
    }
  });
}

LocalPe::~LocalPe() = default;

const HostMap& LocalPe::host_map() const { return parts_->host_map; }
const SymmetricMemory& LocalPe::memory() const { return parts_->memory; }
const Settings& LocalPe::settings() const { return parts_->settings; }
const GpuMemory& LocalPe::gpus() const { return parts_->gpus; }
const Counters& LocalPe::counters() const { return parts_->counters; }
Progress& LocalPe::progress() { return parts_->engine; }
ProgressEngine& LocalPe::engine() { return parts_->engine; }
Membership& LocalPe::membership() { return parts_->membership; }
ControlPlane& LocalPe::control() { return parts_->control; }
Reporter& LocalPe::reporter() { return parts_->reporter; }
bool LocalPe::uses_nic_atomics() const { return parts_->networks.nic_atomics(); }
bool LocalPe::may_have_nic_words() const { return parts_->networks.may_have_nic_words(); }
void LocalPe::set_nic_words(Interval words) { parts_->networks.set_nic_words(words); }
Channels& LocalPe::channels() { return *parts_->channels; }
Mailbox& LocalPe::mailbox() { return parts_->mailbox; }
const BatchMemory& LocalPe::batch_memory() const { return parts_->batch_memory; }

std::string LocalPe::describe() const {
  std::string text = parts_->networks.describe() + parts_->routes.describe();
  if (const std::string& problem = parts_->backing.private_globals().problem(); !problem.empty()) {
    text +=
        concat("private global variables of neighbours are reached by message, as ", problem, "\n");
  }
  text.pop_back();  // the last line's end
  return text;
}

std::string_view LocalPe::transport_to(int pe) const {
  switch (parts_->networks.carrier(pe)) {
    case Carrier::unix_socket: return "shm";
    case Carrier::verbs: return "verbs";
    case Carrier::tcp: break;
  }
  return "tcp";
}

void LocalPe::ping(int pe) {
  try {
    parts_->control.dial(pe, ControlKind::ping, std::chrono::seconds(settings().peer_timeout))
        .wait();
  } catch (const Error& error) {
    fail(host_map().name_of(this->pe()), " cannot call ", host_map().name_of(pe), ": ",
         error.what());
  }
}

std::unique_ptr<Context> LocalPe::open_context(bool shared, ContextUser user) {
  Parts& parts = *parts_;
  const Context::Resources resources{
      parts.host_map,      parts.memory, parts.backing.private_globals(), parts.gpus,
      parts.gpu_resources, parts.ipc,    parts.networks.registry(),       parts.membership,
      parts.services};
  return std::make_unique<Context>(resources, user, shared);
}

const HeapLimits& LocalPe::heap_limits() const { return parts_->backing.heap_limits(); }

bool LocalPe::registers_heaps() const { return parts_->networks.job_uses_verbs(); }

void LocalPe::prepare_growth(SegmentId segment, Interval piece) {
  if (segment == SegmentId::gpu) {
    parts_->gpus.commit(piece);
  } else {
    parts_->backing.heap().commit(piece);
  }
  try {
    parts_->registrations.add({segment, piece.begin}, piece.size());
  } catch (...) {
    release(segment, piece);
    throw;
  }
}

void LocalPe::commit_growth(SegmentId segment, Interval piece) {
  if (segment == SegmentId::gpu) {
    if (memory()[segment].size() == 0) parts_->prepare_gpu_reductions();
    parts_->map_gpu_pieces(piece);
  } else {
    parts_->gpus.host_windows().add(piece);
  }
  parts_->memory[segment].resize(std::max(memory()[segment].size(), piece.end));
}

void LocalPe::release(SegmentId segment, Interval pages) noexcept {
  {
    const std::lock_guard lock(parts_->engine);
    parts_->keys.forget(segment, pages);
  }
  parts_->registrations.remove({segment, pages.begin});
  if (segment == SegmentId::gpu) return parts_->gpus.release(pages);
  parts_->gpus.host_windows().remove(pages);
  parts_->backing.heap().release(pages);
}

Grant LocalPe::register_buffer(std::span<std::byte> buffer, bool on_demand) {
  return parts_->buffers.add(buffer, on_demand);
}

void LocalPe::release_buffer(const void* start) { parts_->buffers.remove(start); }
Grant LocalPe::grant_at(const void* pointer) const { return parts_->buffers.grant_at(pointer); }

void LocalPe::leave() { parts_->peers.leave(); }

void LocalPe::call_tree_parent() {
  if (pe() == 0) return;
  const int parent = TreeSockets::parent_of(pe());
  Dialer dialer = control().dial_patiently(parent, ControlKind::restart);
  std::optional<Answer> answer;
  try {
    wait_until(
        progress(),
        [&] { return membership().any_failed() || (answer = dialer.step()).has_value(); },
        [&] {
          return concat(host_map().name_of(parent), " to take a connection; it may be stopped");
        });
  } catch (const Error&) {
    return;  // if that PE has died, the barrier will say so
  }
  const std::lock_guard lock(parts_->engine);
  if (answer) parts_->tree.parent = kept_for_restart(std::move(answer->socket));
}

TreeSockets LocalPe::take_tree_sockets() {
  const std::lock_guard lock(parts_->engine);
  return std::move(parts_->tree);
}

void LocalPe::set_deadline(Clock::duration deadline) {
  const std::lock_guard lock(parts_->engine);
  parts_->detector.set_deadline(deadline);
}

void LocalPe::report_failure(const std::string& cause) {
  const std::lock_guard lock(parts_->engine);
  parts_->peers.report(cause);
}

void LocalPe::abandon(int pe, const std::string& cause) {
  const std::lock_guard lock(parts_->engine);
  parts_->peers.evict(parts_->peers.find(pe), cause);
}

}  // namespace transom
