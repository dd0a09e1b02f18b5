// What a LocalPe is made of. Only this folder includes it.
#pragma once

#include <future>

#include "channel/channels.h"
#include "control/link_trial.h"
#include "control/reporter.h"
#include "pe/local_pe.h"
#include "registration/buffers.h"
#include "rma/context.h"
#include "rma/endpoint.h"
#include "rma/gpu_resources.h"
#include "rma/ipc_client.h"

namespace transom {

// In the control segment.
inline constexpr size_t flush_words_offset = 1 * KiB;
inline constexpr size_t may_use_gpu_offset = 4 * KiB - 1;
static_assert(sizeof(PendingPuts) <= flush_words_offset &&
              flush_words_offset + max_rails * cache_line <= may_use_gpu_offset);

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
  std::vector<int> neighbours_in_turn() const;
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
             return piece.registered != 0 ? piece.place + flush_words_offset : RemotePlace{};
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

}  // namespace transom
