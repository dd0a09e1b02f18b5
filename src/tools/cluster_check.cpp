#include "tools/cluster_check.h"

#include <algorithm>
#include <cstdio>

#include "base/log.h"
#include "base/words.h"
#include "bootstrap/agreement.h"
#include "bootstrap/startup_watchdog.h"
#include "memory/memory_file.h"
#include "tools/host_check.h"
#include "tools/pair_check.h"

namespace transom {
namespace {

// In seconds. Shorter than a job's timeout, since the check waits for each pair that fails.
constexpr unsigned longest_timeout = 8;

// A job would fall back to TCP at the first pair that RDMA fails to connect. The check must test
// every pair, so it marks the transports as chosen, which disables the fallback.
Settings settings_for_check(Settings settings, const HostReport& own) {
  if (!std::exchange(settings.transports.chosen, true)) {
    settings.transports.verbs = own.port.has_value();
  }
  settings.peer_timeout = std::min(settings.peer_timeout, longest_timeout);
  return settings;
}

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

class ClusterCheck {
 public:
  ClusterCheck(Bootstrap& bootstrap, const Settings& settings)
      : bootstrap_(bootstrap),
        hosts_(check_hosts(bootstrap, settings)),
        local_(
            bootstrap, settings_for_check(settings, hosts_[bootstrap.rank()]), no_statics_,
            LocalPe::Watching::peers_in_use, job_, [](LocalPe&, const std::string&) {},
            [](Ending) { return false; }),
        probers_(choose_probers(local_.host_map())) {
    together(bootstrap, [&] {
      local_.prepare_growth(SegmentId::heap, {0, pair_check_heap});
      local_.commit_growth(SegmentId::heap, {0, pair_check_heap});
    });
  }

  // Returns true if all is well. The PEs skip the goodbye exchange, as a broken link would lose it.
  bool run() {
    report_hosts();
    say("\npairs: an 8-byte get, and a put of 1 MiB");
    for (size_t round = 1; round <= probers_.size(); ++round) check_round(round);
    if (probers_.size() == 1) say("  none; start it with oshrun, and a PE on each host");
    say(problems_.empty() ? "\nno problem found" : "\nproblems");
    for (const std::string& problem : problems_) say("  " + problem);
    return problems_.empty();
  }

 private:
  void say(const std::string& line) const {
    if (local_.pe() != 0) return;
    std::puts(line.c_str());
    std::fflush(stdout);
  }

  const std::string& host_of(int pe) const { return local_.host_map().host_name_of(pe); }

  void report_hosts() {
    say("hosts");
    const bool some_rdma =
        std::ranges::any_of(hosts_, [](const auto& host) { return host.port.has_value(); });
    for (const int pe : std::span(probers_).first(local_.host_map().hosts())) {
      const HostReport& host = hosts_[pe];
      say("  " + host_of(pe));
      for (const std::string_view line : split(host.description, "\n")) say(concat("    ", line));
      if (!host.problem.empty()) {
        problems_.push_back(concat(host_of(pe), ": ", host.problem));
      } else if (some_rdma && !host.port) {
        problems_.push_back(concat(host_of(pe),
                                   ": unlike others it has no RDMA device, so jobs reach it by "
                                   "TCP; if it should have one, load its driver"));
      }
    }
  }

  // Each round pairs the speakers whose indices sum to `round`, modulo their number, so that none
  // is in two pairs at once. Returns the other PE, or -1.
  int partner(size_t round, int pe) const {
    const auto place = static_cast<size_t>(std::ranges::find(probers_, pe) - probers_.begin());
    const size_t other = (round + probers_.size() - place) % probers_.size();
    return place == probers_.size() || other == place ? -1 : probers_[other];
  }

  void check_round(size_t round) {
    const int other = partner(round, local_.pe());
    const std::chrono::seconds patience(3 * local_.settings().peer_timeout);
    PairResult result;
    std::string cause;
    if (other >= 0) result = check_pair(local_, other, patience, cause);
    const auto results = allgather(bootstrap_, result);
    const auto causes = allgather_text(bootstrap_, cause);
    const auto routes =
        allgather_text(bootstrap_, other >= 0 ? concat(local_.transport_to(other)) : "");
    if (local_.pe() != 0) return;
    for (const int low : probers_) {
      const int high = partner(round, low);
      if (high < low) continue;
      const int reporter = causes[high].empty() ? low : high;
      report_pair(low, high, routes[low], results[reporter], causes[reporter]);
    }
  }

  void report_pair(int one, int other, const std::string& route, const PairResult& result,
                   const std::string& cause) {
    std::printf("  %-14s %-14s %-6s", host_of(one).c_str(), host_of(other).c_str(), route.c_str());
    const std::string pair = concat(host_of(one), " and ", host_of(other), ": ");
    const std::optional<PortFacts>& near = hosts_[one].port;
    const std::optional<PortFacts>& far = hosts_[other].port;
    const std::string ports = near && far ? concat(describe(*near), "; ", describe(*far)) : "";
    if (result.reached == PairStep::done) {
      std::printf("%10.2f us %10.0f MB/s", result.latency, result.bandwidth);
      say("");
    } else {
      say("    failed");
      const bool same_kind = near && far && near->kind == far->kind;
      problems_.push_back(concat(pair, diagnose(result.reached, route, same_kind),
                                 route == "verbs" ? "\n    " + ports : "", "\n    ", cause));
    }
    if (result.reached != PairStep::done || route == "shm" || !near || !far) return;
    if (route == "tcp") {
      problems_.push_back(concat(pair,
                                 "they take TCP, as their NICs are on different kinds of network; ",
                                 "name ports of one kind in TRANSOM_VERBS_DEVICES\n    ", ports));
    } else if (near->mtu != far->mtu) {
      problems_.push_back(concat(pair, "their MTUs differ, so they use the smaller; ",
                                 "give every host's interface the same MTU\n    ", ports));
    }
  }

  static const char* diagnose(PairStep failed, std::string_view route, bool same_kind) {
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
    return same_kind
               ? "their NICs do not reach each other; check that the GIDs are on one network, "
                 "or choose others with TRANSOM_VERBS_DEVICES and TRANSOM_VERBS_GID_INDEX"
               : "their GIDs are of different kinds; give both interfaces an address of one "
                 "family, or choose matching GIDs with TRANSOM_VERBS_GID_INDEX";
  }

  Bootstrap& bootstrap_;
  std::vector<HostReport> hosts_;  // by PE
  const StaticData no_statics_{};
  JobState job_;
  LocalPe local_;
  std::vector<int> probers_;
  std::vector<std::string> problems_;  // complete only on the first PE
};

}  // namespace

int check_cluster() {
  current_call = "transom-info --check";
  std::optional<StartupWatchdog> watchdog(std::in_place, current_call, Settings().peer_timeout);
  const std::unique_ptr<Bootstrap> bootstrap = open_bootstrap();
  bool well = false;
  try {
    ClusterCheck check(*bootstrap, agree_on_settings(*bootstrap));
    watchdog.reset();
    well = check.run();
  } catch (const JobError& error) {
    if (error.reports()) log_line(bootstrap->rank(), error.what());
  }
  // The launcher kills all PEs when one exits with a failure, so wait until all is printed.
  allgather(*bootstrap, char{});
  bootstrap->finalized();
  return well || bootstrap->rank() != 0 ? 0 : 1;
}

}  // namespace transom
