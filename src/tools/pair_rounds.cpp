#include "tools/pair_rounds.h"

#include <algorithm>
#include <map>

#include "tools/bare_pe.h"
#include "tools/pair_check.h"

namespace transom {
namespace {

// The first PE of each host; or, on one host, its first two.
std::vector<int> choose_probers(const HostMap& host_map) {
  if (host_map.hosts() == 1 && host_map.pes() > 1) return {0, 1};
  std::vector<int> probers;
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    if (host_map.host_of(pe) == std::ssize(probers)) probers.push_back(pe);
  }
  return probers;
}

std::string describe(const PortFacts& port) {
  return concat(port.name, " has ", port.kind, ", ", port.address, " and MTU ", port.mtu);
}

const char* diagnose(PairStep failed, std::string_view route, bool same_kind) {
  if (failed == PairStep::comparing)
    return "data is corrupted on its way; check the NICs, their drivers and the memory";
  if (route == "shm") return "two PEs of one host cannot work together";
  if (failed == PairStep::large_transfers) {
    return "small transfers work and large ones do not, so most likely a switch or an interface "
           "drops large packets; give the hosts and the switches between them the same MTU";
  }
  if (failed == PairStep::connecting || route != "verbs") {
    return "they do not connect by TCP, which verbs needs too; open the ports of "
           "TRANSOM_TCP_PORTS in the firewalls, or choose a network with TRANSOM_TCP_INTERFACES";
  }
  return same_kind ? "their NICs do not reach each other; check that the GIDs are on one network, "
                     "or choose others with TRANSOM_VERBS_DEVICES and TRANSOM_VERBS_GID_INDEX"
                   : "their GIDs are of different kinds; give both interfaces an address of one "
                     "family, or choose matching GIDs with TRANSOM_VERBS_GID_INDEX";
}

class PairRounds {
 public:
  PairRounds(Bootstrap& bootstrap, const Settings& settings, std::span<const HostReport> hosts,
             CheckReport& report)
      : bootstrap_(bootstrap),
        hosts_(hosts),
        report_(report),
        pe_(bootstrap, settings, pair_check_heap),
        probers_(choose_probers(pe_.local().host_map())) {}

  std::vector<PePair> run() {
    report_.say("\npairs: an 8-byte get, and a put of 1 MiB");
    for (size_t round = 1; round <= std::min(most_rounds, probers_.size()); ++round) {
      check_round(round);
    }
    if (probers_.size() == 1) report_.say("  none; start it with oshrun, and a PE on each host");
    if (!lists_all()) summarize();
    return with_nics_;
  }

 private:
  struct Tried {
    PePair pair;
    PairResult result;
  };

  bool lists_all() const { return probers_.size() <= most_rounds; }

  void check_round(size_t round) {
    LocalPe& local = pe_.local();
    const auto own =
        static_cast<size_t>(std::ranges::find(probers_, local.pe()) - probers_.begin());
    const auto partner =
        own < probers_.size() ? partner_in_round(round, own, probers_.size()) : std::nullopt;
    PairResult result;
    std::string cause;
    if (partner) result = check_pair(local, probers_[*partner], cause);
    const auto results = allgather(bootstrap_, result);
    const auto causes = allgather_text(bootstrap_, cause);
    const auto routes =
        allgather_text(bootstrap_, partner ? concat(local.transport_to(probers_[*partner])) : "");
    for (size_t place = 0; place < probers_.size(); ++place) {
      const size_t other = partner_in_round(round, place, probers_.size()).value_or(0);
      if (other <= place) continue;
      const PePair pair{probers_[place], probers_[other]};
      const int reporter = causes[pair.high].empty() ? pair.low : pair.high;
      record({pair, results[reporter]}, routes[pair.low], causes[reporter]);
    }
  }

  std::string figures(const PePair& pair, const std::string& route,
                      const PairResult& result) const {
    if (result.reached != PairStep::done) return "    failed";
    const unsigned rate = route == "verbs" ? link_rate(hosts_[pair.low], hosts_[pair.high]) : 0;
    return concat(format_latency(result.latency), " ", format_bandwidth(result.bandwidth, rate));
  }

  std::string line(const Tried& tried, const std::string& route) const {
    return concat("  ", padded(hosts_[tried.pair.low].name, 15),
                  padded(hosts_[tried.pair.high].name, 15), padded(route, 6),
                  figures(tried.pair, route, tried.result));
  }

  void record(const Tried& tried, const std::string& route, const std::string& cause) {
    if (lists_all()) report_.say(line(tried, route));
    const HostReport& one = hosts_[tried.pair.low];
    const HostReport& other = hosts_[tried.pair.high];
    const std::string pair = concat(one.name, " and ", other.name, ": ");
    const std::optional<PortFacts>& near = one.port;
    const std::optional<PortFacts>& far = other.port;
    const std::string ports = near && far ? concat(describe(*near), "; ", describe(*far)) : "";
    if (tried.result.reached != PairStep::done) {
      const bool same_kind = near && far && near->kind == far->kind;
      report_.add_problem(concat(pair, diagnose(tried.result.reached, route, same_kind),
                                 route == "verbs" ? "\n    " + ports : "", "\n    ", cause));
      ++failures_[one.name];
      ++failures_[other.name];
      return;
    }
    working_[route].push_back(tried);
    if (!near || !far) return;
    if (route == "tcp") {
      report_.add_problem(concat(pair,
                                 "they take TCP, as their NICs are on different kinds of network; ",
                                 "name ports of one kind in TRANSOM_VERBS_DEVICES\n    ", ports));
    } else if (route == "verbs" && near->mtu != far->mtu) {
      report_.add_problem(concat(pair, "their MTUs differ, so they use the smaller; ",
                                 "give every host's interface the same MTU\n    ", ports));
    } else {
      with_nics_.push_back(tried.pair);
    }
  }

  // For each route the typical pair and the worst ones, in place of a line for each.
  void summarize() {
    for (auto& [route, pairs] : working_) {
      report_.say(concat("  ", pairs.size(), " pairs work by ", route));
      std::ranges::sort(pairs, {}, [](const Tried& each) { return each.result.bandwidth; });
      report_.say(line(pairs[pairs.size() / 2], route) + "  (median bandwidth)");
      report_.say(line(pairs.front(), route) + "  (least bandwidth)");
      const auto latency = [](const Tried& each) { return each.result.latency; };
      report_.say(line(std::ranges::max(pairs, {}, latency), route) + "  (longest latency)");
    }
    if (failures_.empty()) return;
    size_t ends = 0;
    size_t most = 0;
    for (const auto& [name, count] : failures_) {
      ends += count;
      most = std::max(most, count);
    }
    std::vector<std::string> worst;
    for (const auto& [name, count] : failures_) {
      if (count == most) worst.push_back(name);
    }
    report_.say(
        concat("  ", ends / 2, " pairs failed; most often, in ", most, ": ", list_names(worst)));
  }

  Bootstrap& bootstrap_;
  std::span<const HostReport> hosts_;  // by PE
  CheckReport& report_;
  BarePe pe_;
  std::vector<int> probers_;
  std::map<std::string, std::vector<Tried>> working_;  // by route
  std::map<std::string, size_t> failures_;             // by host
  std::vector<PePair> with_nics_;
};

}  // namespace

std::vector<PePair> check_pairs(Bootstrap& bootstrap, const Settings& settings,
                                std::span<const HostReport> hosts, CheckReport& report) {
  return PairRounds(bootstrap, settings, hosts, report).run();
}

}  // namespace transom
