#include "route/networks.h"

#include <algorithm>

#include "base/log.h"
#include "route/sounding.h"

namespace transom {

constexpr size_t max_addresses = 12;

struct Networks::Card {
  Abilities nic;
  bool has_verbs_problem;
  uint16_t port;
  uint16_t address_count;
  std::array<IpAddress, max_addresses> addresses;
};

Networks::Networks(Bootstrap& bootstrap, const Census& census, const Settings& settings,
                   const SymmetricMemory& memory, Counters& counters, Poller& poller)
    : census_(census), directory_(census.directory), settings_(settings) {
  const Transports& allowed = settings.transports;
  const bool spans_hosts = directory_.hosts() > 1;
  const bool needs_network = spans_hosts || (!allowed.shm && directory_.pes() > 1);
  together(bootstrap, [&] {
    if (allowed.verbs &&
        (allowed.chosen || needs_network || settings.atomics == AtomicsPolicy::nic)) {
      open_verbs(memory, counters, poller);
    }
    // Between hosts even verbs needs it, to set its connections up.
    if (spans_hosts || (needs_network && !fabric_)) open_tcp();
  });
  read_cards(allgather(bootstrap, own_card()));
  if (spans_hosts && !allowed.chosen && settings.atomics != AtomicsPolicy::nic) {
    drop_nics_that_do_not_meet(bootstrap);
  }
  together(bootstrap, [&] {
    choose_executor();
    check_reach();
  });
  bool verbs_used = nic_atomics_;
  for (int pe = 0; pe < directory_.pes(); ++pe) {
    verbs_used |= pe != directory_.pe() && carrier(pe) == Carrier::verbs;
  }
  if (!verbs_used) close_verbs();
  const auto has_nic = [](const Entry& entry) { return entry.nic.network != Network::none; };
  job_uses_verbs_ = nic_atomics_ || (needs_network && std::ranges::any_of(entries_, has_nic));
}

void Networks::open_verbs(const SymmetricMemory& memory, Counters& counters, Poller& poller) {
  try {
    fabric_ = open_fabric(settings_, counters, poller);
    rendezvous_ =
        std::make_unique<Messenger::Rendezvous>(*fabric_, registry_, memory, settings_, counters);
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
  fabric_.reset();
}

void Networks::open_tcp() {
  const bool one_host = directory_.hosts() == 1;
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

Networks::Card Networks::own_card() const {
  Card card{.nic = fabric_ ? fabric_->abilities() : Abilities{},
            .has_verbs_problem = !verbs_problem_.empty(),
            .port = tcp_socket_ ? SocketAddress(tcp_socket_).port() : uint16_t{0},
            .address_count = static_cast<uint16_t>(interfaces_.size()),
            .addresses = {}};
  const std::vector<IpAddress> addresses = own_addresses();
  std::copy(addresses.begin(), addresses.end(), card.addresses.begin());
  return card;
}

void Networks::read_cards(const std::vector<Card>& cards) {
  host_addresses_.resize(directory_.hosts());
  for (int pe = 0; pe < directory_.pes(); ++pe) {
    const Card& card = cards[pe];
    entries_.push_back({card.nic, card.port});
    std::vector<IpAddress>& known = host_addresses_[directory_.host_of(pe)];
    for (const IpAddress& address : std::span(card.addresses).first(card.address_count)) {
      if (std::find(known.begin(), known.end(), address) == known.end()) known.push_back(address);
    }
  }
  const auto first = std::find_if(cards.begin(), cards.end(),
                                  [](const Card& card) { return card.has_verbs_problem; });
  if (first - cards.begin() == directory_.pe()) announce_tcp(verbs_problem_);
}

// One PE speaks for each host, so the cost does not grow with the job.
void Networks::drop_nics_that_do_not_meet(Bootstrap& bootstrap) {
  for (const Network network : {Network::infiniband, Network::roce}) {
    std::vector<int> ring;
    std::vector<bool> spoken_for(directory_.hosts());
    for (int pe = 0; pe < directory_.pes(); ++pe) {
      if (entries_[pe].nic.network != network || spoken_for[directory_.host_of(pe)]) continue;
      spoken_for[directory_.host_of(pe)] = true;
      ring.push_back(pe);
    }
    try {
      if (ring.size() > 1) sound_ring(bootstrap, directory_, fabric_.get(), ring);
    } catch (const JobError& error) {
      if (error.reports()) announce_tcp(error.what());
      for (Entry& entry : entries_) {
        if (entry.nic.network == network) entry.nic = {};
      }
    }
  }
}

void Networks::announce_tcp(const std::string& why) const {
  log_line(directory_.pe(), concat("going on with TCP, as RDMA cannot be used here: ", why,
                                   " (TRANSOM_TRANSPORTS=shm,tcp skips RDMA)"));
}

bool Networks::verbs_reaches(int pe) const {
  const Network ours = entries_[directory_.pe()].nic.network;
  return ours != Network::none && entries_[pe].nic.network == ours;
}

Carrier Networks::carrier(int pe) const {
  if (directory_.share_memory(directory_.pe(), pe)) return Carrier::unix_socket;
  return verbs_reaches(pe) ? Carrier::verbs : Carrier::tcp;
}

unsigned Networks::rails(int pe) const {
  return std::min(entries_[directory_.pe()].nic.rails, entries_[pe].nic.rails);
}

// A NIC's atomics and a CPU's are not atomic with each other, so it is all PEs' NICs or none.
void Networks::choose_executor() {
  int lacking = 0;
  while (lacking < directory_.pes() && verbs_reaches(lacking) && entries_[lacking].nic.atomics) {
    ++lacking;
  }
  const bool possible = lacking == directory_.pes();
  if (settings_.atomics == AtomicsPolicy::nic && !possible) {
    fail(
        "TRANSOM_ATOMICS=nic cannot be met: ", directory_.name_of(lacking),
        " has no NIC with atomics on the job's RDMA network; allow verbs in TRANSOM_TRANSPORTS, or "
        "set TRANSOM_ATOMICS=auto");
  }
  const bool all_mapped =
      directory_.hosts() == 1 && (settings_.transports.shm || directory_.pes() == 1);
  nic_atomics_ = settings_.atomics == AtomicsPolicy::nic ||
                 (settings_.atomics == AtomicsPolicy::automatic && possible && !all_mapped);
}

void Networks::check_reach() const {
  for (int pe = 0; pe < directory_.pes(); ++pe) {
    if (carrier(pe) != Carrier::tcp || (settings_.transports.tcp && entries_[pe].port != 0)) {
      continue;
    }
    fail("nothing in TRANSOM_TRANSPORTS reaches ", directory_.name_of(pe),
         settings_.transports.verbs ? ", whose NIC is on another kind of network"
                                    : ", which shares no memory with this PE",
         directory_.on_this_host(pe) ? "; add shm" : "; add tcp");
  }
}

std::vector<SocketAddress> Networks::addresses(int pe, Purpose purpose) const {
  if (directory_.on_this_host(pe) && (purpose != Purpose::link || carrier(pe) != Carrier::tcp)) {
    return {SocketAddress(census_.socket_name(pe))};
  }
  std::vector<SocketAddress> addresses;
  for (const IpAddress& address :
       order_candidates(host_addresses_[directory_.host_of(pe)], interfaces_)) {
    addresses.emplace_back(address, entries_[pe].port);
  }
  return addresses;
}

std::string Networks::describe() const {
  std::array<int, 3> count{};
  for (int pe = 0; pe < directory_.pes(); ++pe) {
    if (pe != directory_.pe()) ++count[static_cast<size_t>(carrier(pe))];
  }
  std::string text =
      concat("peers by shm: ", count[0], ", by verbs: ", count[1], ", by tcp: ", count[2],
             "; 64-bit atomics by ", nic_atomics_ ? "the NIC" : "the CPU", "\n");
  for (const Interface& interface : interfaces_) {
    text += concat("tcp: ", interface.name, " ", interface.address.text(), " port ",
                   entries_[directory_.pe()].port, "\n");
  }
  return fabric_ ? text + fabric_->describe() : text;
}

}  // namespace transom
