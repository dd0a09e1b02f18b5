// The real protocol layer of one PE, fed by hand with what a peer might send. It has no threads,
// sockets or NIC, so the same input always does the same.
#pragma once

#include <vector>

#include "protocol/rendezvous.h"

namespace transom::test {

class Victim final : public PeerOwner {
 public:
  static constexpr size_t heap_size = 1024;
  static constexpr size_t constants_size = 512;  // the read-only segment first_static
  static constexpr size_t fragment_size = 512;
  static constexpr unsigned credits = 4;
  static constexpr unsigned staging_depth = 2;
  static constexpr uint64_t queue = 1;  // with buffers of fragment_size

  explicit Victim(RendezvousScheme scheme = RendezvousScheme::pull);
  ~Victim();

  // What the peer does. With `land`, payloads go straight to their place, as a socket puts them.
  void feed(std::span<const std::byte> bytes, bool land = false);
  void notice(uint32_t notice);
  void set_reading(bool reading);

  // What the PE's own program does; nothing where there is no room.
  void start_get(size_t size, size_t count = 1);  // in one batch
  void start_rendezvous(bool put, size_t size);

  // Gives up on the peer, and returns whether every buffer and key then came back.
  bool wind_up();

  // Why the peer was cut off; empty if it was not.
  std::string verdict() const { return peer_.health().failed() ? peer_.health().cause() : ""; }

  // The frames that the PE has sent since the last call.
  std::vector<std::byte> take_output();

  std::span<const std::byte> heap() const { return heap_; }
  bool constants_intact() const;

 private:
  class Nic;

  void take_control(Peer& /*peer*/, std::span<const std::byte> /*message*/) override {}
  void take_tunnelled(const Header& /*header*/, std::span<const std::byte> /*payload*/) override {}
  void lose(Peer& peer, const std::string& cause, Fault /*fault*/) noexcept override {
    peer.close(concat("lost ", peer.name(), ": ", cause));
  }
  void expect_traffic() override {}
  Rendezvous& rendezvous() override { return *rendezvous_; }
  GpuStaging* gpu_staging() override { return nullptr; }
  void settle();
  MessageStream& stream() { return *peer_.nic_stream(); }

  // Each is an allocation of its own, so that AddressSanitizer sees a byte beyond it.
  std::vector<std::byte> heap_{heap_size};
  std::vector<std::byte> constants_{constants_size};
  std::deque<std::vector<std::byte>> buffers_;
  TransferCounts counts_;

  Settings settings_;
  Counters counters_{true};
  SymmetricMemory memory_{0, 2};
  Registry registry_;
  BatchMemory batch_memory_{4 * KiB};
  Mailbox mailbox_;
  StreamResources resources_{memory_, batch_memory_, mailbox_, credits};
  MessageStream::Sender sender_;
  std::unique_ptr<Nic> nic_;
  Peer peer_{*this, resources_, 1, "PE 1"};
  std::optional<Rendezvous> rendezvous_;
};

}  // namespace transom::test
