#include "pe/local_pe.h"

#include <algorithm>
#include <future>

#include "base/log.h"
#include "channel/channels.h"
#include "control/link_trial.h"
#include "control/query.h"
#include "control/reporter.h"
#include "registration/buffers.h"
#include "rma/context.h"
#include "rma/endpoint.h"
#include "rma/gpu_resources.h"
#include "rma/ipc_client.h"

namespace transom {
namespace {

// A call to a neighbour with the memfds that it brings, and a few calls from others. If the
// progress thread ran out instead, each PE would report that on its own.
constexpr size_t descriptors_to_meet = 16;

// In the control segment.
constexpr size_t flush_words_offset = 1 * KiB;
constexpr size_t may_use_gpu_offset = 4 * KiB - 1;
static_assert(sizeof(PendingPuts) <= flush_words_offset &&
              flush_words_offset + max_rails * cache_line <= may_use_gpu_offset);

// Each starts with the PE after it, so that they do not all call the same one.
std::vector<int> neighbours_in_turn(const HostMap& host_map) {
  std::vector<int> pes;
  for (int distance = 1; distance < host_map.pes(); ++distance) {
    const int pe = (host_map.pe() + distance) % host_map.pes();
    if (host_map.share_memory(host_map.pe(), pe)) pes.push_back(pe);
  }
  return pes;
}

// It may lie idle for hours, through outages that a job which uses no OpenSHMEM then must outlive.
Descriptor kept_for_restart(Descriptor socket) {
  if (socket && SocketAddress(socket).family() != AF_UNIX) tune_idle_tcp(socket);
  return socket;
}

}  // namespace

// Each part is given those above it that it uses. The few calls the other way are the lambdas here.
struct LocalPe::Parts : transom::Immovable {
  Parts(Bootstrap& bootstrap, Settings given, const StaticData& statics, JobState& job,
        std::function<void(const std::string&)> on_failure, EndingHandler on_ending)
      : job(job),
        settings(std::move(given)),
        job_info(exchange_job_info(bootstrap, settings, statics.identity)),
        backing(bootstrap, host_map, settings, statics, Channels::memory_size(host_map), memory),
        networks(bootstrap, job_info, settings, memory, counters, engine.poller()),
        peers(host_map, networks, engine, control, job, streams,
              {.job_failed = std::move(on_failure),
               .peer_failed =
                   [this](Peer& peer) {
                     PendingPuts::of(memory, memory.pe()).forget_writer(peer.pe());
                     membership.on_peer_failed(peer);
                   },
               .peer_suspected =
                   [this](Peer& peer) {
                     membership.mark_failed(peer);
                     trial.add_suspect(peer);
                   },
               .peer_is_late = [this](Peer& peer) { connections.connect_soon(peer); },
               .tunnelled =
                   [this](const Header& header, std::span<const std::byte> payload) {
                     connections.tunnels().take(header, payload);
                   },
               .going_to_sleep = [this] { return connections.drop_silent_callers(); },
               .this_pe_failed = [this] { connections.stop_listening(); }}),
        reporter(host_map, engine, control, peers, detector, membership, job, std::move(on_ending)),
        registrations(registrar, networks.registry(), memory, statics,
                      backing.heap_limits().sharers, host_map, settings, log_once()) {}
  ~Parts() {
    engine.stop();
    peers.drain_copier();
    if (networks.transport() != nullptr) networks.driver_thread().drain();
  }

  Notify log_once() {
    return [this](Notice notice, const std::string& text) { reporter.log_once(notice, text); };
  }

  // Its caller holds locks, or is the progress thread, and so must not wait for other PEs.
  void tell_of_missing_queues(const char* outcome, const std::string& why) {
    const std::string text = concat(outcome, ", which is slower: ", why);
    FirstError().attempt([&] {
      std::call_once(queue_notice_started, [&] {
        queue_notice = std::async(std::launch::async, log_once(), Notice::queues, text);
      });
    });
  }

  void serve_memory_and_restart();
  Answer ask_neighbour(int pe, ControlKind kind);
  void map_neighbours();
  std::byte& may_use_gpu(int pe) const {
    return *memory.mapped({SegmentId::control, may_use_gpu_offset}, pe);
  }
  void agree_on_gpu_flushes();
  void prepare_gpu_reductions();
  void open_ipc_server();
  void map_gpu_pieces(Interval piece);
  void reach_by_ipc(int pe, const char* why_not_mapped);
  void tell_of_gpu_routes();

  JobState& job;
  Settings settings;
  Counters counters{settings.stats};
  JobInfo job_info;
  const HostMap& host_map = job_info.host_map;
  SymmetricMemory memory{host_map.pe(), host_map.pes()};
  Backing backing;
  GpuMemory gpus{
      host_map, job_info.earlier_cpus,
      memory,   settings,
      counters, [this](const std::string& text) { reporter.log_once(Notice::gpu_copies, text); }};
  BatchMemory batch_memory{settings.batch_memory};
  Mailbox mailbox;
  StreamResources streams{memory, batch_memory, mailbox, settings.queue_depth};
  ProgressEngine engine{job_info.oversubscribed};
  Networks networks;
  Routes routes{host_map, settings, networks.connections_per_pe(), backing.all_share_globals()};
  ControlPlane control{job_info, networks, engine, std::chrono::seconds(settings.peer_timeout)};
  PeerTable peers;
  ConnectionManager connections{
      job_info,
      networks,
      routes,
      engine,
      control,
      peers,
      job,
      settings,
      {.flush_words =
           [this] {
             const Piece piece = registrations.describe({SegmentId::control, 0});
             return piece.direct != 0 ? piece.place + flush_words_offset : RemotePlace{};
           },
       .has_socket = [this](Peer& peer) { membership.on_connected(peer); },
       .falls_back_to_tcp =
           [this](const std::string& why) {
             tell_of_missing_queues("TCP serves a pair of PEs that gets no queue pair", why);
           }}};
  LinkTrial trial{host_map, networks, engine, peers, connections, job, settings};
  Membership membership{host_map, routes, engine, control, peers, connections, trial, job};
  FailureDetector detector{host_map,    networks,   engine, control, peers,
                           connections, membership, job,    settings};
  Reporter reporter;
  Registrar registrar{networks.transport(), gpus, host_map, settings, log_once()};
  RegistrationTable registrations;
  Buffers buffers{registrar, networks.registry(), memory, gpus};
  GpuResources gpu_resources{gpus, buffers, networks.registry()};
  IpcClient ipc{host_map.pes(), engine, membership};
  // It ends first, since the neighbours' clients wait for that. Set under the engine's lock.
  std::unique_ptr<IpcServer> ipc_server;
  KeyCache keys{control, connections, registrations};
  WorkerPool workers{networks, routes, engine, control, peers, connections, job, streams};
  EndpointServices services{settings,
                            counters,
                            networks,
                            routes,
                            engine,
                            peers,
                            connections,
                            keys,
                            workers,
                            [this](const std::string& why) {
                              tell_of_missing_queues(
                                  "a context without a queue pair of its own sends messages", why);
                            }};
  std::optional<Channels> channels;  // once the neighbours are mapped
  TreeSockets tree;                  // under the engine's lock
  std::once_flag queue_notice_started;
  std::future<void> queue_notice;
};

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
  for (const int pe : neighbours_in_turn(host_map)) {
    const Answer answer = ask_neighbour(pe, ControlKind::memory);
    try {
      backing.attach(pe, process_of_peer(answer.socket), answer.descriptors);
    } catch (const Error& error) {
      fail("cannot map the memory of ", host_map.name_of(pe), ": ", error.what());
    }
  }
}

// This adds a step to every sync, so it must not change while one may be under way.
void LocalPe::Parts::agree_on_gpu_flushes() {
  if (!networks.job_uses_verbs()) return;
  const auto may_run_kernels = [this](int pe) { return may_use_gpu(pe) != std::byte{0}; };
  for (const int pe : neighbours_in_turn(host_map)) {
    if (may_run_kernels(pe) || may_run_kernels(host_map.pe())) gpus.flush_for_neighbours();
  }
}

void LocalPe::Parts::prepare_gpu_reductions() {
  try {
    gpu_resources.prepare_reductions();
  } catch (const Error& error) {
    reporter.log_once(Notice::gpu_kernels,
                      concat("the CPU will reduce GPU memory, which is slower: ", error.what()));
  }
}

void LocalPe::Parts::open_ipc_server() {
  if (ipc_server || neighbours_in_turn(host_map).empty()) return;
  auto server = std::make_unique<IpcServer>(gpus.gpu(), memory);
  const std::lock_guard lock(engine);
  ipc_server = std::move(server);
}

void LocalPe::Parts::map_gpu_pieces(Interval piece) {
  for (const int pe : neighbours_in_turn(host_map)) {
    if (!gpus.wants_piece_of(pe)) continue;
    const Answer answer = ask_neighbour(pe, ControlKind::gpu_memory);
    try {
      gpus.attach(pe, piece, answer.descriptors);
    } catch (const Error& error) {
      reach_by_ipc(pe, error.what());
    }
  }
  if (piece.begin == 0 && (settings.debug || (settings.info && host_map.pe() == 0))) {
    tell_of_gpu_routes();
  }
}

// Two GPUs of a host need not reach each other at all. Messages then carry the data.
void LocalPe::Parts::reach_by_ipc(int pe, const char* why_not_mapped) {
  Answer answer = ask_neighbour(pe, ControlKind::gpu_ipc);
  try {
    ipc.connect(gpus.gpu(), pe, std::move(answer.socket));
  } catch (const Error& error) {
    reporter.log_once(
        Notice::gpu_heap,
        concat("the GPU heap of PE ", pe,
               " is staged through host memory, which is slower: ", why_not_mapped, ", and ",
               error.what(), "; if the scheduler shows each PE only its own GPU, show them all ",
               "(srun --gpu-bind=none) and choose with cudaSetDevice"));
  }
}

void LocalPe::Parts::tell_of_gpu_routes() {
  const std::vector<int> neighbours = neighbours_in_turn(host_map);
  const auto mapped =
      std::ranges::count_if(neighbours, [&](int pe) { return gpus.wants_piece_of(pe); });
  const auto by_ipc = std::ranges::count_if(neighbours, [&](int pe) { return ipc.reaches(pe); });
  log_line(host_map.pe(),
           concat("its GPU heap is on ", gpus.gpu().name(),
                  "; neighbours' GPU heaps mapped: ", mapped, ", by CUDA IPC: ", by_ipc,
                  ", staged: ", std::ssize(neighbours) - mapped - by_ipc, "; other hosts reach it ",
                  registrations.describe({SegmentId::gpu, 0}).direct != 0 ? "by GPUDirect RDMA"
                                                                          : "staged"));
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

void LocalPe::when_gpu_opens(std::function<void()> handler) {
  parts_->gpu_resources.when_opened(std::move(handler));
}

size_t LocalPe::open_gpu_heap() {
  const size_t capacity = parts_->gpus.open_heap();
  parts_->gpu_resources.open_for_heap();
  parts_->open_ipc_server();
  parts_->peers.open_gpu_staging(parts_->gpus.gpu());
  return capacity;
}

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

void LocalPe::pin_host_heaps() { parts_->gpu_resources.pin_soon(); }

void LocalPe::prepare_gpu_transfers() {
  parts_->gpus.await_copies_to_heap();
  parts_->gpu_resources.pin_now();
}

void LocalPe::await_unpinning() { parts_->gpu_resources.await_unpinning(); }

void LocalPe::prepare_for_end_of_driver() {
  parts_->gpu_resources.stop_pinning();
  parts_->gpus.gpu().drain_streams();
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
