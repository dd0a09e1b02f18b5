// One context's operations to one peer that the mapped route cannot serve. It picks each one's way,
// queues those that cannot go yet, and holds all the state that fences need. Nothing here waits.
// A relay's endpoint also takes the operations for those PEs of its host that have none.
// One thread at a time uses it, with or without the engine's lock.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "protocol/batch.h"
#include "registration/key_cache.h"
#include "rma/operation.h"
#include "rma/worker_pool.h"

namespace transom {

// What the endpoints of all contexts use to reach a peer.
struct EndpointServices {
  const Settings& settings;
  Counters& counters;
  const Networks& networks;
  Routes& routes;
  ProgressEngine& engine;
  PeerTable& peers;
  ConnectionManager& connections;
  KeyCache& keys;
  WorkerPool& workers;
  std::function<void(const std::string&)> tell_of_missing_queues;
};

// A context's RDMA worker and sockets, which it takes from the pool on first use.
struct LazyWorker {
  ContextUser user;
  std::unique_ptr<ContextWorker> worker{};
  std::unique_ptr<PrivateSockets> sockets{};
};

// Whether a relay could execute it, on the memory that it has mapped.
inline bool can_relay(const Routes& routes, const RemoteOperation& operation) {
  return operation.kind != RemoteOperation::Kind::items &&
         routes.relay_maps(operation.remote.segment);
}

class Endpoint : Immovable {
 public:
  // One wait for the operations that were started before it. It must not move once it has begun.
  struct Flush {
    Endpoint* endpoint = nullptr;
    CompletionLevel level = CompletionLevel::remote;
    uint64_t last_operation = 0;
    uint64_t errors_reported = 0;  // when it began, so that a later one is its own too
    bool blocks_queue = false;     // no later operation is posted, so that this can finish
    bool requested = false;        // ask_for_completion() has filled in the next five
    uint64_t posts = 0;
    Completion rdma{};
    MessageStream::Ticket reply = 0;
    uint64_t sent = 0;
    unsigned stream_changes = 0;  // `reply` and `sent` hold only until the stream changes again
    bool rendezvous_done = false;
    bool done = false;
  };

  // `open_entry` is the peer's entry in OpenBatches::own, or null. The endpoint stores its batch
  // there while that is open and goes to the peer itself. Nothing is posted before `relay` has
  // completed what it has so far.
  Endpoint(const EndpointServices& services, LazyWorker& worker, Peer& peer, Batch** open_entry,
           Endpoint* relay, const HostMap& host_map);

  const Peer& peer() const { return peer_; }

  // Returns whether the caller may reuse the buffer: the data is copied, sent or dropped.
  bool start(RemoteOperation operation);

  // Only marks the next operation. When post() reaches that, passes_fence() holds it in the queue
  // until earlier work is complete at the peer, unless both take one ordered way. So a blocking
  // call after the fence is the one that waits.
  void fence();

  // Posts what has become possible, and sends the batch if that is due. Returns whether an
  // operation moved on.
  bool advance();

  // In a job with relays, only a direct endpoint has a queue pair or a socket of its own. It stays
  // direct until it is released, even if the peer has refused.
  void make_direct(Quota::Share share);
  bool is_direct() const { return direct_ == Direct::counted || direct_ == Direct::refused; }
  bool keeps_connection() const {
    return direct_ == Direct::counted || direct_ == Direct::uncounted;
  }
  bool is_connected() const { return rdma_ != nullptr; }
  bool was_refused() const { return direct_ == Direct::refused; }
  // Completes what it has begun. Returns whether it has let go of its connection.
  bool release();
  // Whether nothing refers to it, so that its relay may take its place.
  bool is_spare() const;
  // Changes with its use.
  uint64_t activity() const { return started_ + batches_sent_; }

  bool has_relayed() const { return has_relayed_; }
  // Whether all that it was given is known to have taken effect.
  bool is_settled() const {
    return !needs_quiet() && !has_unsent() &&
           (stream_ == nullptr || stream_->answered() >= sender_.last);
  }
  bool follows_relay() const { return relay_flush_.has_value(); }
  // Points to the batch while that is open, for relayed addresses.
  Batch* const* relayed_open_batch() const { return &open_batch_; }

  // What a wait for it says in a hang report.
  std::string describe() const;

  // Whether RDMA may carry operations to the peer.
  bool has_rdma() const { return has_rdma_; }
  // Counts an operation of that burst. Returns whether enough of them go to this peer to gain by a
  // batch: a put to each of many PEs does not.
  bool joins_burst(uint64_t number);

  bool holds_batch() const { return !batch_.empty(); }
  bool batch_has_grown() {
    const uint64_t before = std::exchange(seen_fill_, batch_.fill());
    return seen_fill_ != before;
  }
  void release_batch() { batch_is_due_ = true; }
  uint64_t batches_sent() const { return batches_sent_; }

  // While the batch is open, the program's thread appends to it without calling this class. A flush
  // covers those operations as if they were the last that was started. Only that thread opens and
  // closes the batch; start(), fence() and begin() close it. Opening fails unless the last
  // operation went into the batch, and sends the batch first if it is full.
  bool open_batch();
  void close_batch();
  // Any thread may have the next append go to the context. One that is under way may miss that, so
  // the batch counts as unsent until stop_watching_batch(), a moment later.
  void interrupt_batch() { batch_.interrupt(); }
  void stop_watching_batch() { watches_batch_ = false; }

  void begin(Flush& flush, CompletionLevel level);
  // Returns whether it is done. After a failure that means that no buffer is touched any more.
  bool advance(Flush& flush);

  // Whether it needs advance() or a poll of the context's own connections, with nobody waiting.
  bool has_unsent() const {
    return watches_batch_ || !batch_.empty() || !queue_.empty() ||
           (owns_stream_ && stream_->has_work_of(sender_));
  }
  // Whether what is unsent may be waiting for the engine's lock.
  bool needs_engine() const {
    return !owns_stream_ && (!batch_.empty() || (!queue_.empty() && !rdma_is_full_));
  }
  bool is_full() const { return queue_.size() >= longest_queue; }
  bool needs_quiet() const {
    return last_write_ > flushed_remotely_ || last_result_ > flushed_locally_;
  }

  // Until a flush has reported an error, later operations are dropped: a signal must not follow
  // data that did not arrive.
  bool has_error() const { return errors_ > errors_reported_ || peer_.health().failed(); }
  // Of a flush that is done.
  std::optional<std::string> error_of(const Flush& flush);

  // These return nothing until the peer has answered, and throw if it cannot.
  std::optional<RemoteRange> range_at(Address address, size_t size);
  std::optional<bool> nic_executes(Address word, const Atomic& atomic);

  // Which of the context's lists hold it.
  struct {
    bool needs_quiet = false;
    bool unfenced = false;
    bool unsent = false;
  } listed;

 private:
  static constexpr size_t longest_queue = 256;

  // The protocol that carries an operation. Only the first two keep the order of their operations.
  enum Way : uint8_t { message = 1, rdma = 2, striped_rdma = 4, rendezvous = 8 };
  static constexpr uint8_t rdma_ways = rdma | striped_rdma;

  enum class Direct : uint8_t { no, counted, refused, uncounted };

  // Where its messages go.
  enum class Path : uint8_t { link, tunnel, relay, direct_socket };

  struct Route {
    Way way;
    size_t size;
    RemotePlace place{};
  };

  bool passes_flushes();
  bool post(RemoteOperation& operation);
  std::optional<Route> route_of(const RemoteOperation& operation);
  std::optional<RemoteRange> range_in_piece(Address address, size_t size);
  const Piece* piece_at(Address address);
  std::optional<bool> connect_rdma();
  void allow_rdma();
  void note_refusal();
  bool connect_stream(const RemoteOperation& operation) {
    return (stream_ != nullptr && path_ == Path::link) || choose_stream(operation);
  }
  bool choose_stream(const RemoteOperation& operation);
  std::optional<Path> choose_path(const RemoteOperation& operation);
  bool connect_link();
  bool leave_stream();
  bool needs_third_pe() const { return relays_[0] != nullptr; }
  bool must_leave_relay() const { return needs_third_pe() && !services_.routes.relays(); }
  bool has_lost_relay() const { return needs_third_pe() && find_failed_relay() != nullptr; }
  const Peer* find_failed_relay() const;
  bool passes_relay();
  bool passes_fence(Way way);
  bool complete_posted();
  std::optional<size_t> post_rdma(RemoteOperation& operation, const Route& route);
  std::optional<size_t> post_message(const RemoteOperation& operation, size_t size);
  std::optional<size_t> post_rendezvous(const RemoteOperation& operation, size_t size);
  std::optional<size_t> add_to_batch(const RemoteOperation& operation, size_t size);
  bool chooses_message(const RemoteOperation& operation);
  bool send_batch();
  bool ask_for_completion(Flush& flush);
  bool complete(Flush& flush);
  void unblock_queue(Flush& flush);
  void end(Flush& flush);
  void add_error(const std::string& cause);
  void collect_refusals();
  bool abandon();

  const EndpointServices& services_;
  LazyWorker& worker_;
  Peer& peer_;
  bool has_rdma_ = false;

  Direct direct_ = Direct::no;
  Quota::Share share_;
  bool has_relayed_ = false;
  bool needs_peer_ = false;  // it has sent what no relay could execute
  std::optional<Flush> relay_flush_;
  unsigned open_flushes_ = 0;

  // Operations are numbered from 1, in the order of start().
  std::deque<RemoteOperation> queue_;
  uint64_t started_ = 0;
  uint64_t last_write_ = 0;
  uint64_t last_result_ = 0;
  uint64_t flushed_locally_ = 0;
  uint64_t flushed_remotely_ = 0;
  bool holds_buffer_ = false;             // of the operation that is being started
  std::vector<Flush*> blocking_flushes_;  // oldest first
  uint64_t errors_ = 0;
  uint64_t errors_reported_ = 0;
  std::string error_;

  // Ordering.
  uint64_t posts_ = 0;
  uint8_t unfinished_ways_ = 0;     // the ways with work that is not known to be done
  uint8_t ways_before_fence_ = 0;   // those of them that later work must follow
  bool fence_is_due_ = false;       // for the next operation that starts
  bool rdma_fence_is_due_ = false;  // for the next RDMA request
  std::optional<Flush> fence_flush_;

  // By RDMA.
  Connection* rdma_ = nullptr;
  bool rdma_refused_ = false;
  bool rdma_is_counted_ = false;  // the one that is being set up, or has been
  bool rdma_is_full_ = false;     // it took only a part of the last request
  Piece latest_piece_;
  std::vector<Piece> pieces_;
  uint64_t keys_generation_ = 0;

  // By message and rendezvous.
  MessageStream* stream_ = nullptr;
  bool owns_stream_ = false;  // then it needs no lock
  bool stream_is_nic_ = false;
  Path path_ = Path::link;
  // The third PEs that the stream needs: the relay, and the middle of a tunnel.
  std::array<const Peer*, 2> relays_{};
  unsigned stream_changes_ = 0;
  MessageStream::Sender sender_;
  Batch batch_;
  Batch** open_entry_;
  Batch* open_batch_ = nullptr;
  bool last_was_batched_ = false;
  bool watches_batch_ = false;
  bool batch_is_due_ = false;
  // Messages that RDMA could have carried may still be on their way.
  bool bypassed_rdma_ = false;
  uint64_t seen_fill_ = 0;
  uint64_t burst_ = 0;
  unsigned operations_in_burst_ = 0;
  // A program that follows each batch with a quiet is spared a message: the batch asks for the
  // reply.
  uint64_t batches_sent_ = 0;
  uint64_t batches_at_flush_ = 0;
  bool flushes_each_batch_ = false;
  TransferCounts transfers_;
};

}  // namespace transom
