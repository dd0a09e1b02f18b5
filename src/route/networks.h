// The transports that this job needs, opened; and which of them leads to each PE.
#pragma once

#include "protocol/messenger.h"
#include "route/census.h"
#include "transport/socket/sockets.h"

namespace transom {

// What carries messages to a PE. Only `verbs` comes with a direct route.
enum class Carrier : uint8_t { unix_socket, verbs, tcp };

class Networks : Immovable {
 public:
  // Collective; throws JobError if some pair of PEs has no transport.
  Networks(Bootstrap& bootstrap, const Census& census, const Settings& settings,
           const SymmetricMemory& memory, Counters& counters, Poller& poller);

  // Null where no peer is reached by verbs.
  Fabric* fabric() const { return fabric_.get(); }
  Registry& registry() { return registry_; }
  std::unique_ptr<Messenger::Rendezvous> take_rendezvous() { return std::move(rendezvous_); }

  // Empty where the job needs no TCP.
  Descriptor take_tcp_socket() { return std::move(tcp_socket_); }
  std::vector<IpAddress> own_addresses() const;

  Carrier carrier(int pe) const;
  unsigned rails(int pe) const;

  // Where to call `pe`, best first. A link that is to carry data over TCP must be TCP.
  std::vector<SocketAddress> addresses(int pe, Purpose purpose) const;

  // Whether NICs execute the 64-bit atomics on the pieces that they reach. The same on every PE.
  bool nic_atomics() const { return nic_atomics_; }

  // Whether any PE may have a fabric. The same on every PE.
  bool job_uses_verbs() const { return job_uses_verbs_; }

  std::string describe() const;

 private:
  struct Card;
  struct Entry {
    Abilities nic;
    uint16_t port;
  };

  void open_verbs(const SymmetricMemory& memory, Counters& counters, Poller& poller);
  void open_tcp();
  Card own_card() const;
  void read_cards(const std::vector<Card>& cards);
  void drop_nics_that_do_not_meet(Bootstrap& bootstrap);
  void announce_tcp(const std::string& why) const;
  bool verbs_reaches(int pe) const;
  void choose_executor();
  void check_reach() const;
  void close_verbs();

  const Census& census_;
  const Directory& directory_;
  const Settings& settings_;

  std::unique_ptr<Fabric> fabric_;
  Registry registry_;
  std::unique_ptr<Messenger::Rendezvous> rendezvous_;
  std::string verbs_problem_;  // why a device of this host goes unused

  std::vector<Interface> interfaces_;
  Descriptor tcp_socket_;

  std::vector<Entry> entries_;                          // by PE
  std::vector<std::vector<IpAddress>> host_addresses_;  // by host
  bool nic_atomics_ = false;
  bool job_uses_verbs_ = false;
};

}  // namespace transom
