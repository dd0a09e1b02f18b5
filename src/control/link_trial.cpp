#include "control/link_trial.h"

#include <algorithm>

namespace transom {

using namespace std::chrono_literals;

// The patience covers one of the NIC's retries, which by default are 8.6 s apart.
LinkTrial::LinkTrial(const HostMap& host_map, const Networks& networks, ProgressEngine& engine,
                     PeerTable& peers, ConnectionManager& connections, const JobState& job,
                     const Settings& settings)
    : host_map_(host_map),
      networks_(networks),
      engine_(engine),
      peers_(peers),
      connections_(connections),
      job_(job),
      patience_(std::min(std::chrono::seconds(settings.peer_timeout), 10s)) {}

void LinkTrial::prepare() {
  if (host_map_.hosts() > 2 && networks_.transport() != nullptr) start();
}

void LinkTrial::add_suspect(Peer& peer) {
  suspects_.push_back(&peer);
  if (suspects_.size() == 1) start();
}

// Hosts with nearby numbers tend to share a switch, so the witnesses are spread over the job.
void LinkTrial::start() {
  const int count = std::min(host_map_.hosts() - 1, 5);
  witnesses_.clear();
  for (int i = 1; i <= count; ++i) {
    const int host = (host_map_.host() + i * host_map_.hosts() / (count + 1)) % host_map_.hosts();
    if (!suspects_.empty() && host == host_map_.host_of(suspects_.front()->pe())) continue;
    if (Peer* peer = find_witness_on(host)) witnesses_.push_back({peer});
  }
  deadline_ = Clock::now() + patience_;
  if (!timer_) timer_.emplace(engine_.poller(), [this] { advance(); });
  timer_->set_interval(2ms);
}

// The PE of our own local rank is the likeliest to be connected already.
Peer* LinkTrial::find_witness_on(int host) {
  const std::span pes = host_map_.pes_of(host);
  for (size_t step = 0; step < pes.size(); ++step) {
    const int pe = pes[(host_map_.local_rank_of(host_map_.pe()) + step) % pes.size()];
    if (networks_.carrier(pe) == Carrier::verbs && !peers_.find(pe).failing)
      return &peers_.find(pe);
  }
  return nullptr;
}

void LinkTrial::advance() {
  std::vector<Vote> votes;
  votes.reserve(witnesses_.size());
  for (Witness& witness : witnesses_) votes.push_back(ask(witness));
  const auto count = [&](Vote vote) { return std::ranges::count(votes, vote); };
  // This PE and the suspect cancel out.
  const auto answered = count(Vote::answered);
  const auto silent = count(Vote::silent) + count(Vote::lost);
  const auto open = count(Vote::silent) + count(Vote::connecting);
  const bool is_decided =
      answered >= count(Vote::lost) + open || answered + open < count(Vote::lost);
  const bool is_moot = !suspects_.empty() && std::ranges::all_of(suspects_, &Peer::failing);
  if (!is_decided && !is_moot && Clock::now() < deadline_) return;

  timer_->set_interval({});
  for (Peer* suspect : std::exchange(suspects_, {})) {
    const std::string& cause = suspect->health().cause();
    if (answered >= silent) {
      peers_.give_up_on(*suspect, cause, Fault::remote);
      continue;
    }
    peers_.give_up_on(*suspect,
                      concat("its RDMA link misses most of the hosts that it tried, so the fault "
                             "is taken to be here; check this host's switch and its uplinks (",
                             cause, ")"),
                      Fault::local);
  }
}

LinkTrial::Vote LinkTrial::ask(Witness& witness) {
  Peer& peer = *witness.peer;
  if (peer.failing || job_.has_said_goodbye()) return Vote::abstains;
  if (peer.health().failed()) return Vote::lost;  // it has become a suspect too
  if (!peer.nic_is_ready()) {
    bool is_over = true;
    FirstError().attempt([&] { is_over = connections_.data_stream(peer) != nullptr; });
    return is_over ? Vote::abstains : Vote::connecting;
  }
  if (suspects_.empty()) return Vote::abstains;
  Connection& connection = peer.nic_stream()->connection();
  const std::span reads = std::span(peer.probes).first(connection.limits().rails);
  if (std::ranges::any_of(reads, [](const Completion& read) { return read.pending != 0; })) {
    return Vote::silent;
  }
  if (witness.has_read) {
    return std::ranges::any_of(reads, &Completion::failed) ? Vote::lost : Vote::answered;
  }
  for (unsigned rail = 0; rail < reads.size(); ++rail) {
    witness.has_read = connection.probe(rail, reads[rail]);
  }
  if (!witness.has_read) return Vote::abstains;
  deadline_ = Clock::now() + patience_;
  return Vote::silent;
}

}  // namespace transom
