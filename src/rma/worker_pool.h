// The RDMA workers of contexts. One is kept when its context ends, so that a program which makes a
// context for each step finds its connections made.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "control/connection_manager.h"
#include "rma/operation.h"
#include "rma/private_sockets.h"

namespace transom {

class WorkerPool;

// One thread at a time uses it, with or without the engine's lock.
class ContextWorker : Immovable {
 public:
  ContextWorker(WorkerPool& pool, size_t bounce_size);

  // Makes its queues, unless it has them. Otherwise the first connection does.
  void open();

  bool poll();
  void close_failed_connections();

  // Starts or continues the set-up. Returns null until it is done, and throws if either end can
  // have no queue pair. The peer may refuse one that `is_counted` against TRANSOM_DIRECT_PEERS.
  Connection* connect(Peer& peer, bool is_counted);

  // Has the peers destroy their ends.
  void disconnect();
  // Ends a connection whose requests are complete, and then lets go of `share`. Returns false if it
  // must be called again.
  bool disconnect(Peer& peer, Quota::Share& share);

 private:
  struct Entry final : Receiver {
    enum class Stage : uint8_t { unused, opening, connecting, connected, refused };

    Entry(WorkerPool& pool, Peer& peer, bool is_counted);
    void closed(const std::string& cause, Fault fault) override;

    WorkerPool& pool;
    Peer& peer;
    uint64_t number;
    std::shared_ptr<const ControlReply> reply;
    Stage stage = Stage::unused;
    std::unique_ptr<Connection> connection;  // the call's, until it is connected
    DriverCall call;
  };

  bool advance(Entry& entry);
  void tell_of_end(const Entry& entry);

  WorkerPool& pool_;
  size_t bounce_size_;
  std::mutex opening_;  // between the context's thread and the driver thread
  std::unique_ptr<Worker> worker_;
  bool has_connected_ = false;
  std::map<int, Entry> entries_;  // by PE
  // The call has these two while it runs.
  Quota::Share ending_share_;
  std::map<int, Entry>::node_type ending_entry_;
  DriverCall ending_;
};

// Any thread may use it.
class WorkerPool : Immovable {
 public:
  WorkerPool(Networks& networks, Routes& routes, ProgressEngine& engine,
             const ControlPlane& control, PeerTable& peers, ConnectionManager& connections,
             const JobState& job, const StreamResources& streams)
      : networks_(networks),
        engine_(engine),
        peers_(peers),
        connections_(connections),
        job_(job),
        for_sockets_{networks, routes, engine, control, peers, streams} {}

  // Call it before the heap can take all that may be pinned. It is for the default context.
  void open_first();

  bool job_runs() const { return job_.phase() == JobPhase::running; }

  std::unique_ptr<ContextWorker> take(ContextUser user);
  void give_back(std::unique_ptr<ContextWorker> worker);

  // Null if the PE has no descriptor to spare. All that were given back are kept: a closed TCP
  // socket holds its port for a minute, so a context for each step would use them all up.
  std::unique_ptr<PrivateSockets> take_sockets(bool for_direct);
  void give_back(std::unique_ptr<PrivateSockets> sockets);

 private:
  friend class ContextWorker;

  Networks& networks_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  ConnectionManager& connections_;
  const JobState& job_;
  std::atomic<uint64_t> connections_opened_ = 0;
  std::mutex mutex_;
  std::unique_ptr<ContextWorker> first_;
  std::unique_ptr<ContextWorker> spare_;
  PrivateSockets::Resources for_sockets_;
  std::vector<std::unique_ptr<PrivateSockets>> idle_sockets_;
};

}  // namespace transom
