#include "rma/worker_pool.h"

namespace transom {

ContextWorker::ContextWorker(WorkerPool& pool, size_t bounce_size)
    : pool_(pool), bounce_size_(bounce_size), ending_(pool.networks_.driver_thread()) {}

void ContextWorker::open() {
  const std::lock_guard lock(opening_);
  if (worker_) return;
  worker_ = pool_.networks_.transport()->open_worker(
      {.registry = &pool_.networks_.registry(), .bounce_size = bounce_size_});
}

ContextWorker::Entry::Entry(WorkerPool& pool, Peer& peer, bool is_counted)
    : pool(pool),
      peer(peer),
      number(++pool.connections_opened_ | (is_counted ? counted_connection : 0)),
      call(pool.networks_.driver_thread()) {}

// An RDMA connection that fails takes the peer with it, for every context.
void ContextWorker::Entry::closed(const std::string& cause, Fault fault) {
  const ProgressEngine::Access access(pool.engine_);
  pool.peers_.lose(peer, cause, fault);
}

bool ContextWorker::poll() try {
  return has_connected_ && worker_->poll(PollMode::quick);
} catch (const Error& error) {
  for (auto& [pe, entry] : entries_) {
    if (entry.stage == Entry::Stage::connected)
      entry.connection->close(Connection::Closing::at_once);
    entry.closed(error.what(), Fault::local);
  }
  return false;
}

void ContextWorker::close_failed_connections() {
  for (auto& [pe, entry] : entries_) {
    if (entry.stage == Entry::Stage::connected && entry.peer.health().failed()) {
      entry.connection->close(Connection::Closing::at_once);
    }
  }
}

Connection* ContextWorker::connect(Peer& peer, bool is_counted) {
  Entry& entry = entries_.try_emplace(peer.pe(), pool_, peer, is_counted).first->second;
  // A later context may find room for the queue pair that an earlier one did not get.
  if (entry.stage == Entry::Stage::refused) {
    if (entry.call.is_running()) return nullptr;
    entries_.erase(peer.pe());
    return connect(peer, is_counted);
  }
  try {
    return advance(entry) ? entry.connection.get() : nullptr;
  } catch (...) {
    entry.stage = Entry::Stage::refused;
    entry.call.start([&entry] { entry.connection.reset(); });
    throw;
  }
}

bool ContextWorker::advance(Entry& entry) {
  using enum Entry::Stage;
  const unsigned rails = pool_.networks_.rails(entry.peer.pe());
  if (entry.stage == unused) {
    entry.stage = opening;
    entry.call.start([this, &entry, rails] {
      open();
      // A ConnectX pins half a kilobyte for each request, and a large job has many such queues.
      const unsigned longest = (entry.number & counted_connection) != 0 ? 128 : UINT_MAX;
      entry.connection = worker_->open(entry, {.rails = rails, .longest_queue = longest});
    });
  }
  if (entry.stage == opening && entry.call.has_ended()) {
    std::optional<std::string> answer;
    if (const ProgressEngine::Access access(pool_.engine_, std::try_to_lock); access) {
      answer =
          pool_.connections_.ask(entry.peer, entry.reply, ControlKind::connect_rdma, entry.number,
                                 payload_of(ConnectionEnd{entry.connection->address(), rails}));
    }
    if (!answer) return false;
    entry.call.start([&entry, theirs = value_of<ConnectionEnd>(*answer)] {
      entry.connection->connect(theirs.address, theirs.flush_words);
    });
    entry.stage = connecting;
  }
  if (entry.stage == connecting && entry.call.has_ended()) {
    entry.connection->start();
    entry.stage = connected;
    has_connected_ = true;
  }
  return entry.stage == connected;
}

void ContextWorker::disconnect() {
  const std::lock_guard lock(pool_.engine_);
  for (const auto& [pe, entry] : entries_) tell_of_end(entry);
}

bool ContextWorker::disconnect(Peer& peer, Quota::Share& share) {
  const auto entry = entries_.find(peer.pe());
  if (entry == entries_.end()) return true;
  if (ending_.is_running() || entry->second.call.is_running()) return false;
  if (entry->second.stage == Entry::Stage::connected) entry->second.connection->stop();
  ending_share_ = std::move(share);
  ending_entry_ = entries_.extract(entry);
  ending_.start([this] {
    {
      const std::lock_guard lock(pool_.engine_);
      tell_of_end(ending_entry_.mapped());
    }
    ending_entry_ = {};
    ending_share_.reset();
  });
  return true;
}

void ContextWorker::tell_of_end(const Entry& entry) {
  if (pool_.job_.phase() != JobPhase::running) return;
  if (entry.peer.link() == nullptr && entry.peer.tunnel_stream() == nullptr) {
    // It is this PE itself, or has no end.
    pool_.connections_.nic_links().close_passive_end(entry.peer, entry.number);
  } else {
    ControlPlane::tell(entry.peer, ControlKind::disconnect_rdma, entry.number);
  }
}

void WorkerPool::open_first() {
  if (networks_.transport() == nullptr) return;
  first_ = std::make_unique<ContextWorker>(*this, 512 * KiB);
  first_->open();
}

std::unique_ptr<ContextWorker> WorkerPool::take(ContextUser user) {
  if (user == ContextUser::teams) return std::make_unique<ContextWorker>(*this, 256 * KiB);
  {
    const std::lock_guard lock(mutex_);
    auto& kept = user == ContextUser::default_context ? first_ : spare_;
    if (kept) return std::move(kept);
  }
  // Some programs have a context for each thread.
  return std::make_unique<ContextWorker>(*this, 64 * KiB);
}

void WorkerPool::give_back(std::unique_ptr<ContextWorker> worker) {
  {
    const std::lock_guard lock(mutex_);
    std::swap(worker, spare_);
  }
  if (worker) worker->disconnect();
}

std::unique_ptr<PrivateSockets> WorkerPool::take_sockets(bool for_direct) {
  if (const std::lock_guard lock(mutex_); !idle_sockets_.empty()) {
    std::unique_ptr<PrivateSockets> sockets = std::move(idle_sockets_.back());
    idle_sockets_.pop_back();
    return sockets;
  }
  try {
    if (!for_direct && for_sockets_.routes.outgoing_of_threads().is_spent()) return nullptr;
    return std::make_unique<PrivateSockets>(for_sockets_);
  } catch (const Error&) {
    return nullptr;
  }
}

void WorkerPool::give_back(std::unique_ptr<PrivateSockets> sockets) {
  const std::lock_guard lock(mutex_);
  idle_sockets_.push_back(std::move(sockets));
}

}  // namespace transom
