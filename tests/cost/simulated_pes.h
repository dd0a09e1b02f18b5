// All PEs of a job but the first, played by one thread. They speak the real protocol over the
// double, with the library's own streams, and have a cache line of heap each.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "bootstrap/bootstrap.h"
#include "control/connection_manager.h"
#include "protocol/peer.h"

namespace transom::test {

class SimulatedPes final : public Bootstrap, PeerOwner {
 public:
  // The heaps overlap beyond their first lines.
  static constexpr size_t heap_size = 2 * MiB;

  // `settings` names their device.
  SimulatedPes(int hosts, int pes_of_a_host, const Settings& settings);
  ~SimulatedPes() override;

  // The bootstrap of the real PE. The others say what it does, but for their hosts and ports.
  int rank() const override { return 0; }
  int size() const override { return hosts_ * width_; }
  void merge(std::span<std::byte> bytes) override;
  [[noreturn]] void abort(int status) override { _exit(status); }

  uint64_t word(int pe, size_t offset);

  // Each other host has the real PE add 1 to the first word of each PE of its host.
  void add_through_relay();
  uint64_t sum_of_neighbours();

  // So many PEs ask the real one for a direct connection. Returns how many got one.
  int ask_for_direct_connections(int count);

  void stop();

 private:
  struct Host {
    Host(SimulatedPes& all, int first);

    SymmetricMemory memory;
    StreamResources resources;
  };

  struct ControlHead {
    ControlKind kind;
    uint32_t number;
    uint64_t subject;
  };

  void start(const Secret& secret);
  void accept(int pe, IncomingConnection incoming);
  std::string answer(int pe, std::span<const std::byte> message);
  void tunnel(int pe, const std::string& message);
  std::byte* heap_of(int pe) const { return heaps_.data() + pe * cache_line; }

  void take_control(Peer& peer, std::span<const std::byte> message) override;
  void take_tunnelled(const Header& header, std::span<const std::byte> payload) override;
  void lose(Peer& peer, const std::string& cause, Fault fault) noexcept override;
  void expect_traffic() override {}
  Rendezvous& rendezvous() override { std::abort(); }
  GpuStaging* gpu_staging() override { return nullptr; }

  int hosts_;
  int width_;
  Counters counters_{false};
  Poller poller_;
  std::unique_ptr<Transport> sockets_;
  std::unique_ptr<Transport> nic_;
  std::unique_ptr<Worker> socket_worker_;
  std::unique_ptr<Worker> nic_worker_;
  Mapping heaps_;
  std::shared_ptr<const MemoryRegion> region_;
  std::array<Descriptor, 2> files_;  // that all neighbours of the real PE show it
  BatchMemory batch_memory_{8 * MiB};
  Mailbox mailbox_;
  std::deque<Host> host_memories_;
  std::vector<uint16_t> ports_;
  std::deque<Listener> listeners_;
  std::map<int, Peer> peers_;
  std::vector<std::unique_ptr<Connection>> direct_ends_;
  int answers_ = 0;
  int granted_ = 0;

  std::mutex mutex_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace transom::test
