#include "control/link_trial.h"

namespace transom {

using namespace std::chrono_literals;

// The patience covers one of the NIC's retries, which by default are 8.6 s apart.
LinkTrial::LinkTrial(const HostMap& host_map, const Networks& networks, ProgressEngine& engine,
                     PeerTable& peers, ConnectionManager& connections, const Settings& settings)
    : host_map_(host_map),
      networks_(networks),
      engine_(engine),
      peers_(peers),
      connections_(connections),
      patience_(std::min(std::chrono::seconds(settings.peer_timeout), 10s)) {}

void LinkTrial::add_suspect(Peer& peer) {
  suspects_.push_back(&peer);
  if (suspects_.size() > 1) return;
  choose_witnesses();
  deadline_ = Clock::now() + patience_;
  if (!timer_) timer_.emplace(engine_.poller(), [this] { advance(); });
  timer_->set_interval(2ms);
}

// One PE from each of a few hosts. A NIC answers for a stopped PE only if it is connected already.
void LinkTrial::choose_witnesses() {
  constexpr size_t enough = 3;
  std::set<int> hosts{host_map_.host(), host_map_.host_of(suspects_.front()->pe())};
  const auto consider = [&](int pe) {
    if (witnesses_.size() < enough && !hosts.contains(host_map_.host_of(pe)) &&
        networks_.carrier(pe) == Carrier::verbs && !peers_.find(pe).health().failed()) {
      hosts.insert(host_map_.host_of(pe));
      witnesses_[pe] = false;
    }
  };
  witnesses_.clear();
  for (const auto& [pe, peer] : peers_.used()) {
    if (peer.nic_is_ready()) consider(pe);
  }
  for (int step = 1; step < host_map_.pes() && witnesses_.size() < enough; ++step) {
    consider((host_map_.pe() + step) % host_map_.pes());
  }
}

void LinkTrial::advance() {
  std::set<int> silent_hosts;
  bool any_answered = false;
  bool any_may_answer = false;
  for (auto& [pe, has_read] : witnesses_) {
    Peer& witness = peers_.find(pe);
    if (witness.health().failed()) continue;
    const Outcome outcome = try_witness(witness, has_read);
    any_may_answer = true;
    any_answered |= outcome == Outcome::answered;
    if (outcome == Outcome::silent) silent_hosts.insert(host_map_.host_of(pe));
  }
  // Those that are not being evicted have not been shown dead in another way.
  for (const Peer* suspect : suspects_) {
    if (!suspect->failing) silent_hosts.insert(host_map_.host_of(suspect->pe()));
  }
  const bool is_moot = std::ranges::all_of(suspects_, &Peer::failing);
  if (!is_moot && !any_answered && any_may_answer && Clock::now() < deadline_) return;

  timer_->set_interval({});
  const bool is_own_fault = !any_answered && silent_hosts.size() > 1;
  for (Peer* suspect : std::exchange(suspects_, {})) {
    const std::string& cause = suspect->health().cause();
    if (is_own_fault) {
      peers_.give_up_on(*suspect,
                        concat("its RDMA link reaches none of ", silent_hosts.size(),
                               " hosts, so the fault is taken to be here; check this host's "
                               "switch and its uplinks (",
                               cause, ")"),
                        Fault::local);
    } else {
      peers_.give_up_on(*suspect, cause, Fault::remote);
    }
  }
}

LinkTrial::Outcome LinkTrial::try_witness(Peer& witness, bool& has_read) {
  FirstError().attempt([&] { connections_.data_stream(witness); });
  if (!witness.nic_is_ready()) return Outcome::unknown;
  Connection& connection = witness.nic_stream()->connection();
  const std::span reads = std::span(reads_[witness.pe()]).first(connection.limits().rails);
  if (std::ranges::any_of(reads, [](const Completion& read) { return read.pending != 0; })) {
    return Outcome::silent;
  }
  if (has_read) {
    return std::ranges::any_of(reads, &Completion::failed) ? Outcome::silent : Outcome::answered;
  }
  for (unsigned rail = 0; rail < reads.size(); ++rail)
    has_read = connection.probe(rail, reads[rail]);
  return has_read ? Outcome::silent : Outcome::unknown;
}

}  // namespace transom
