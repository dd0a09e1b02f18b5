#include "control/networks.h"

#include <algorithm>

#include "base/log.h"
#include "control/connectivity.h"
#include "control/routes.h"
#include "transport/socket/socket_transport.h"

namespace transom {

constexpr size_t max_addresses = 12;

// It is the same for most PEs of a host.
struct Networks::PeerNetworks {
  Nic nic;
  bool has_verbs_problem;
  uint32_t connections;  // its share of its NIC's
  uint32_t address_count;
  std::array<IpAddress, max_addresses> addresses;
};

Networks::Networks(Bootstrap& bootstrap, const JobInfo& job_info, const Settings& settings,
                   const SymmetricMemory& memory, Counters& counters, Poller& poller)
    : job_info_(job_info),
      host_map_(job_info.host_map),
      settings_(settings),
      socket_transport_(open_socket_transport(settings, counters)),
      socket_worker_(socket_transport_->open_worker({.poller = &poller})) {
  const Transports& allowed = settings.transports;
  const bool spans_hosts = host_map_.hosts() > 1;
  const bool needs_network = spans_hosts || (!allowed.shm && host_map_.pes() > 1);
  const PortChoice choice =
      spans_hosts ? choose_ports(bootstrap, host_map_, settings) : PortChoice{};
  together(bootstrap, [&] {
    if (allowed.verbs &&
        (allowed.chosen || needs_network || settings.atomics == AtomicsPolicy::nic)) {
      open_verbs(choice, memory, counters, poller);
    }
    // Between hosts, verbs needs TCP too, to set up its connections.
    if (spans_hosts || (needs_network && !transport_)) open_tcp();
  });
  const uint16_t port = tcp_socket_ ? SocketAddress(tcp_socket_).port() : 0;
  const std::vector<uint16_t> ports = allgather(bootstrap, port);
  read_info(share(bootstrap, own_info()), ports);
  if (spans_hosts && !allowed.chosen && settings.atomics != AtomicsPolicy::nic) {
    drop_unconnected_nics(bootstrap);
    counters.clear(Counter::verbs_bytes);  // a job that goes on with TCP is to show none
  }
  together(bootstrap, [&] {
    choose_executor();
    check_reach();
  });
  bool verbs_used = nic_atomics_;
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    verbs_used |= pe != host_map_.pe() && carrier(pe) == Carrier::verbs;
  }
  if (!verbs_used) close_verbs();
  const auto has_nic = [](const Entry& entry) { return entry.nic.network != Network::none; };
  job_uses_verbs_ = nic_atomics_ || (needs_network && std::ranges::any_of(entries_, has_nic));
}

void Networks::open_verbs(const PortChoice& choice, const SymmetricMemory& memory,
                          Counters& counters, Poller& poller) {
  try {
    transport_ = open_verbs_transport(settings_, counters, choice);
    const unsigned share =
        transport_->capabilities().max_connections / host_map_.pes_on_this_host();
    const unsigned links = Routes::count_links(host_map_, settings_, share);
    if (settings_.transports.shm && host_map_.hosts() > 1 && links > share) {
      fail(transport_->capabilities().first_port.name, " has ", share,
           " queue pairs for each PE of this host, and each needs ", links,
           "; run fewer PEs on each host");
    }
    nic_worker_ = transport_->open_worker(
        {.poller = &poller,
         .expected_connections = std::min(links, share),
         .most_connections = Routes::most_links(host_map_, settings_, share)});
    rendezvous_ = std::make_unique<Rendezvous>(*transport_, registry_, memory, settings_, counters);
  } catch (const Error& error) {
    close_verbs();
    if (settings_.transports.chosen) fail("TRANSOM_TRANSPORTS asks for verbs, but ", error.what());
    if (settings_.atomics == AtomicsPolicy::nic) {
      fail("TRANSOM_ATOMICS=nic needs verbs, but ", error.what());
    }
    if (has_rdma_device() || !settings_.verbs_devices.wanted.empty()) verbs_problem_ = error.what();
  }
}

void Networks::close_verbs() {
  rendezvous_.reset();
  nic_worker_.reset();
  transport_.reset();
}

void Networks::open_tcp() {
  const bool one_host = host_map_.hosts() == 1;
  interfaces_ = tcp_interfaces(settings_, one_host);
  interfaces_.resize(std::min(interfaces_.size(), one_host ? 1 : max_addresses));
  tcp_socket_ = listen_tcp(
      interfaces_.size() == 1 ? std::optional(interfaces_.front().address) : std::nullopt,
      settings_.tcp_ports);
}

std::vector<IpAddress> Networks::own_addresses() const {
  std::vector<IpAddress> addresses;
  for (const Interface& interface : interfaces_) addresses.push_back(interface.address);
  return addresses;
}

Networks::PeerNetworks Networks::own_info() const {
  const Capabilities nic = transport_ ? transport_->capabilities() : Capabilities{};
  PeerNetworks info{.nic = {nic.network, nic.rails, nic.atomics},
                    .has_verbs_problem = !verbs_problem_.empty(),
                    .connections = nic.max_connections / host_map_.pes_on_this_host(),
                    .address_count = static_cast<uint32_t>(interfaces_.size()),
                    .addresses = {}};
  const std::vector<IpAddress> addresses = own_addresses();
  std::copy(addresses.begin(), addresses.end(), info.addresses.begin());
  return info;
}

void Networks::read_info(const Shared<PeerNetworks>& infos, const std::vector<uint16_t>& ports) {
  host_addresses_.resize(host_map_.hosts());
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    const PeerNetworks& info = infos[pe];
    entries_.push_back({info.nic, ports[pe]});
    std::vector<IpAddress>& known = host_addresses_[host_map_.host_of(pe)];
    for (const IpAddress& address : std::span(info.addresses).first(info.address_count)) {
      if (std::find(known.begin(), known.end(), address) == known.end()) known.push_back(address);
    }
  }
  for (const PeerNetworks& info : infos.values) {
    if (info.nic.network != Network::none) connections_ = std::min(connections_, info.connections);
  }
  const auto first =
      std::ranges::find_if(infos.first_pes, [&](int pe) { return infos[pe].has_verbs_problem; });
  if (first != infos.first_pes.end() && *first == host_map_.pe()) announce_tcp(verbs_problem_);
}

// Only one PE per host probes, so the cost does not grow with the PEs on a host.
void Networks::drop_unconnected_nics(Bootstrap& bootstrap) {
  for (const Network network : {Network::infiniband, Network::roce}) {
    std::vector<int> ring;
    std::vector<bool> represented(host_map_.hosts());
    for (int pe = 0; pe < host_map_.pes(); ++pe) {
      if (entries_[pe].nic.network != network || represented[host_map_.host_of(pe)]) continue;
      represented[host_map_.host_of(pe)] = true;
      ring.push_back(pe);
    }
    try {
      if (ring.size() > 1)
        probe_connectivity(bootstrap, host_map_, transport_.get(), ring,
                           std::chrono::seconds(settings_.peer_timeout));
    } catch (const JobError& error) {
      if (error.reports()) announce_tcp(error.what());
      for (Entry& entry : entries_) {
        if (entry.nic.network == network) entry.nic = {};
      }
    }
  }
}

void Networks::announce_tcp(const std::string& why) const {
  log_line(host_map_.pe(), concat("going on with TCP, as RDMA cannot be used here: ", why,
                                  " (TRANSOM_TRANSPORTS=shm,tcp skips RDMA)"));
}

bool Networks::verbs_reaches(int pe) const {
  const Network ours = entries_[host_map_.pe()].nic.network;
  return ours != Network::none && entries_[pe].nic.network == ours;
}

Carrier Networks::carrier(int pe) const {
  if (host_map_.share_memory(host_map_.pe(), pe)) return Carrier::unix_socket;
  return verbs_reaches(pe) ? Carrier::verbs : Carrier::tcp;
}

unsigned Networks::rails(int pe) const {
  return std::min(entries_[host_map_.pe()].nic.rails, entries_[pe].nic.rails);
}

// NIC atomics and CPU atomics are not atomic with each other, so for each word all PEs use the NIC
// or none does.
void Networks::choose_executor() {
  int lacking = 0;
  while (lacking < host_map_.pes() && verbs_reaches(lacking) && entries_[lacking].nic.atomics) {
    ++lacking;
  }
  const bool possible = lacking == host_map_.pes();
  if (settings_.atomics == AtomicsPolicy::nic && !possible) {
    fail(
        "TRANSOM_ATOMICS=nic cannot be met: ", host_map_.name_of(lacking),
        " has no NIC with atomics on the job's RDMA network; allow verbs in TRANSOM_TRANSPORTS, or "
        "set TRANSOM_ATOMICS=auto");
  }
  const bool all_mapped =
      host_map_.hosts() == 1 && (settings_.transports.shm || host_map_.pes() == 1);
  nic_atomics_ = settings_.atomics == AtomicsPolicy::nic;
  // Each PE would need a queue pair to the owner of such a word.
  may_have_nic_words_ = settings_.atomics == AtomicsPolicy::automatic && possible && !all_mapped &&
                        !Routes::needs_relays(host_map_, settings_, connections_);
}

void Networks::check_reach() const {
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    if (carrier(pe) != Carrier::tcp || (settings_.transports.tcp && entries_[pe].port != 0)) {
      continue;
    }
    fail("nothing in TRANSOM_TRANSPORTS reaches ", host_map_.name_of(pe),
         settings_.transports.verbs ? ", whose NIC is on another kind of network"
                                    : ", which shares no memory with this PE",
         host_map_.on_this_host(pe) ? "; add shm" : "; add tcp");
  }
}

std::vector<SocketAddress> Networks::addresses(int pe, bool lasting) const {
  if (host_map_.on_this_host(pe) && (!lasting || carrier(pe) != Carrier::tcp)) {
    return {SocketAddress(socket_name(job_info_.secret, pe))};
  }
  std::vector<SocketAddress> addresses;
  for (const IpAddress& address :
       order_candidates(host_addresses_[host_map_.host_of(pe)], interfaces_)) {
    addresses.emplace_back(address, entries_[pe].port);
  }
  return addresses;
}

Fault Networks::fault_of_silence(const Peer& peer) const {
  if (host_map_.on_this_host(peer.pe())) return Fault::remote;
  const IpAddress own =
      peer.socket() >= 0 ? own_address(peer.socket()) : interfaces_.front().address;
  return link_is_up(own) ? Fault::remote : Fault::local;
}

std::string Networks::describe() const {
  std::array<int, 3> count{};
  for (int pe = 0; pe < host_map_.pes(); ++pe) {
    if (pe != host_map_.pe()) ++count[static_cast<size_t>(carrier(pe))];
  }
  std::string text =
      concat("peers by shm: ", count[0], ", by verbs: ", count[1], ", by tcp: ", count[2],
             "; 64-bit atomics by ", nic_atomics_ ? "the NIC" : "the CPU",
             may_have_nic_words_ ? ", or for counters with a hint by the NIC" : "", "\n");
  for (const Interface& interface : interfaces_) {
    text += concat("tcp: ", interface.name, " ", interface.address.text(), " port ",
                   entries_[host_map_.pe()].port, "\n");
  }
  return transport_ ? text + transport_->capabilities().description : text;
}

}  // namespace transom
