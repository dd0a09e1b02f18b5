// A channel over the stream that all of a PE's contexts share, under the engine's lock.
#include "channel/channels.h"
#include "control/connection_manager.h"

namespace transom {
namespace {

class StreamChannel final : public Channel {
 public:
  // The caller holds the lock.
  StreamChannel(const Channels::Network& network, Coalescer& coalescer, uint64_t group, Peer& peer)
      : Channel(group, peer.pe(), network.networks.carrier(peer.pe()) == Carrier::verbs),
        network_(network),
        coalescer_(coalescer),
        peer_(peer) {
    inbox_ = peer.inboxes.find(group);
    network.engine.start_polling();
  }

  ~StreamChannel() override {
    const std::lock_guard lock(network_.engine);
    peer_.inboxes.release(group_);
  }

  Task::Status advance(uint64_t signature) override {
    bool moved = false;
    if ((must_post_ || has_output()) && take_lock()) {
      const std::lock_guard lock(network_.engine, std::adopt_lock);
      post(signature);
      if (has_output() && connect()) {
        moved = write(*this, signature, longest_fragment());
        coalescer_.send(*stream_, may_wait_ && is_done() && is_sent());
      }
    }
    if (!must_post_ && is_done() && is_sent()) return Task::Status::finished;
    peer_.health().check();
    return moved ? Task::Status::moved : Task::Status::waiting;
  }

  bool abandon() override {
    const std::lock_guard lock(network_.engine);
    stop();
    return is_sent() || peer_.failing;
  }

  bool has_refused() override {
    const std::lock_guard lock(network_.engine);
    return inbox_->is_posted() && inbox_->has_backlog();
  }

  // For write().
  bool add_ready(uint64_t group) { return stream_->add_ready(group); }
  bool add_fragment(uint64_t group, uint64_t signature, std::span<const std::byte> bytes) {
    if (source_end_ > stream_->sent() + longest_fragment()) return false;
    if (!stream_->add_fragment(group, signature, bytes)) return false;
    if (bytes.size() > MessageStream::copied_fragment) source_end_ = stream_->end();
    return true;
  }

 private:
  // All other traffic to the peer waits behind what the stream has been given: at most two of
  // these. In an exchange shorter ones are faster, since sends and receives then take turns.
  size_t longest_fragment() const { return inbox_->is_posted() ? 256 * KiB : 1 * MiB; }

  // To sleep on the lock would take longer than a message. But threads that poll may have it nearly
  // all the time, and they give way only to one that sleeps.
  bool take_lock() {
    constexpr unsigned most_tries = 64;
    if (!network_.engine.try_lock()) {
      if (++tries_ < most_tries) return false;
      network_.engine.lock();
    }
    tries_ = 0;
    return true;
  }

  bool connect() {
    if (stream_ == peer_.tunnel_stream() && !network_.routes.relays()) {
      if (!is_sent()) return false;
      stream_ = nullptr;
      source_end_ = 0;
    }
    if (stream_ == nullptr && !peer_.health().failed()) {
      stream_ = network_.connections.data_stream(peer_);
    }
    return stream_ != nullptr;
  }

  bool is_sent() const { return stream_ == nullptr || stream_->sent() >= source_end_; }

  const Channels::Network& network_;
  Coalescer& coalescer_;
  Peer& peer_;
  MessageStream* stream_ = nullptr;
  uint64_t source_end_ = 0;  // in the stream, of the last bytes that it sends from our memory
  unsigned tries_ = 0;
};

}  // namespace

std::unique_ptr<Channel> open_stream_channel(const Channels::Network& network, Coalescer& coalescer,
                                             uint64_t group, int pe) {
  const std::lock_guard lock(network.engine);
  return std::make_unique<StreamChannel>(network, coalescer, group, network.peers.find(pe));
}

}  // namespace transom
