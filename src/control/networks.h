// Opens the transports that this job needs, and chooses the transport for each PE.
#pragma once

#include <climits>

#include "base/interval.h"
#include "control/job_info.h"
#include "protocol/rendezvous.h"
#include "transport/socket/sockets.h"

namespace transom {

// The transport that carries messages to a PE. Only `verbs` also offers a direct route.
enum class Carrier : uint8_t { unix_socket, verbs, tcp };

class Networks : Immovable {
 public:
  // Collective; throws JobError if some pair of PEs has no transport.
  Networks(Bootstrap& bootstrap, const JobInfo& job_info, const Settings& settings,
           const SymmetricMemory& memory, Counters& counters, Poller& poller);

  // Null where no peer is reached by verbs.
  Transport* transport() const { return transport_.get(); }
  DriverThread& driver_thread() const { return *transport_->driver_thread(); }  // with a transport
  Worker* nic_worker() const { return nic_worker_.get(); }
  Transport& socket_transport() const { return *socket_transport_; }
  Worker& socket_worker() const { return *socket_worker_; }
  Registry& registry() { return registry_; }
  std::unique_ptr<Rendezvous> release_rendezvous() { return std::move(rendezvous_); }

  // Empty where the job needs no TCP.
  Descriptor take_tcp_socket() { return std::move(tcp_socket_); }
  std::vector<IpAddress> own_addresses() const;

  Carrier carrier(int pe) const;
  unsigned rails(int pe) const;
  // How many connections a NIC has for each PE of its host; the least of the job.
  unsigned connections_per_pe() const { return connections_; }

  // The addresses of `pe`, best first. A `lasting` connection whose carrier is TCP uses TCP.
  std::vector<SocketAddress> addresses(int pe, bool lasting) const;

  // Which words the NIC may execute atomics on, the same for all PEs: every one of 64 bits, or only
  // those of the heap's `nic_words`. It does if it has their piece.
  bool nic_atomics() const { return nic_atomics_; }
  bool may_have_nic_words() const { return may_have_nic_words_; }
  void set_nic_words(Interval words) {
    nic_words_begin_ = words.begin;
    nic_words_end_ = words.end;
  }
  bool nic_may_execute(Address word, const Atomic& atomic) const {
    return atomic.width == sizeof(uint64_t) &&
           (nic_atomics_ || (word.segment == SegmentId::heap && word.offset < nic_words_end_ &&
                             word.offset >= nic_words_begin_));
  }

  // Whether any PE may have a verbs transport. The same on every PE.
  bool job_uses_verbs() const { return job_uses_verbs_; }

  // Whose fault it is that `peer` does not answer, as far as the state of our own link tells.
  Fault fault_of_silence(const Peer& peer) const;

  std::string describe() const;

 private:
  // What other PEs must know of this one's Capabilities.
  struct Nic {
    Network network = Network::none;
    uint8_t rails = 0;
    bool atomics = false;
  };

  struct PeerNetworks;
  struct Entry {
    Nic nic;
    uint16_t port;
  };

  void open_verbs(const PortChoice& choice, const SymmetricMemory& memory, Counters& counters,
                  Poller& poller);
  void open_tcp();
  PeerNetworks own_info() const;
  void read_info(const Shared<PeerNetworks>& infos, const std::vector<uint16_t>& ports);
  void drop_unconnected_nics(Bootstrap& bootstrap);
  void announce_tcp(const std::string& why) const;
  bool verbs_reaches(int pe) const;
  void choose_executor();
  void check_reach() const;
  void close_verbs();

  const JobInfo& job_info_;
  const HostMap& host_map_;
  const Settings& settings_;

  std::unique_ptr<Transport> socket_transport_;
  std::unique_ptr<Worker> socket_worker_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Worker> nic_worker_;
  Registry registry_;
  std::unique_ptr<Rendezvous> rendezvous_;
  std::string verbs_problem_;  // why a device of this host goes unused

  std::vector<Interface> interfaces_;
  Descriptor tcp_socket_;

  std::vector<Entry> entries_;                          // by PE
  std::vector<std::vector<IpAddress>> host_addresses_;  // by host
  unsigned connections_ = UINT_MAX;
  bool nic_atomics_ = false;
  bool may_have_nic_words_ = false;
  std::atomic<size_t> nic_words_begin_ = 0;
  std::atomic<size_t> nic_words_end_ = 0;  // set last, and read first
  bool job_uses_verbs_ = false;
};

}  // namespace transom
