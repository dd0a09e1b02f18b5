#include "tools/cluster_check.h"

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "bootstrap/agreement.h"
#include "bootstrap/startup_watchdog.h"
#include "progress/wait.h"
#include "tools/features.h"
#include "tools/pair_rounds.h"

namespace transom {
namespace {

// In seconds. Shorter than a job's, since the check waits for each pair that fails and need not
// outlive an outage.
constexpr unsigned longest_timeout = 8;
constexpr double retry_time = 0.5;

// The launcher's own traffic may cross the very link that drops large packets.
class InSmallPackets final : public Bootstrap {
 public:
  explicit InSmallPackets(Bootstrap& whole) : whole_(whole) {}

  int rank() const override { return whole_.rank(); }
  int size() const override { return whole_.size(); }
  bool has_launcher() const override { return whole_.has_launcher(); }
  void finalized() override { whole_.finalized(); }

  void merge(std::span<std::byte> bytes) override {
    for (size_t done = 0; done < bytes.size(); done += KiB) {
      whole_.merge(bytes.subspan(done, std::min(KiB, bytes.size() - done)));
    }
  }

  [[noreturn]] void abort(int status) override {
    whole_.abort(status);
    std::abort();
  }

 private:
  Bootstrap& whole_;
};

// A job would fall back to TCP at the first pair that RDMA fails to connect. The check must test
// every pair, so it marks the transports as chosen, which disables the fallback.
Settings settings_for_check(Settings settings, const HostReport& own) {
  if (!std::exchange(settings.transports.chosen, true)) {
    settings.transports.verbs = own.port.has_value();
  }
  settings.peer_timeout = std::min(settings.peer_timeout, longest_timeout);
  if (settings.verbs_retry_time == 0) settings.verbs_retry_time = retry_time;
  return settings;
}

std::string describe_outcome(const Feature& feature, const TrialOutcome& outcome, unsigned rate) {
  using Verdict = TrialOutcome::Verdict;
  if (outcome.verdict == Verdict::absent) return "not used: " + outcome.note;
  if (outcome.verdict != Verdict::passed) return "FAILED";
  std::string text = "ok";
  if (outcome.microseconds > 0) {
    text += feature.bytes == 0
                ? format_latency(outcome.microseconds)
                : format_bandwidth(static_cast<double>(feature.bytes) / outcome.microseconds, rate);
  }
  return outcome.note.empty() ? text : concat(text, ", ", outcome.note);
}

void check_features(Bootstrap& bootstrap, Settings settings, std::span<const HostReport> hosts,
                    std::span<const PePair> candidates, CheckReport& report) {
  std::vector<size_t> kinds;
  for (const HostReport& host : hosts) kinds.push_back(host.kind);
  const std::vector<PePair> pairs = choose_feature_pairs(candidates, kinds);
  if (pairs.empty()) return;
  const int pe = bootstrap.rank();
  // Left to itself, a trial might take a port on another fabric than the job has chosen.
  if (const auto& port = hosts[pe].port) settings.verbs_devices = {.wanted = {port->name}};
  Trial::Role role{.has_windows = hosts[pe].has_windows};
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [low, high] = pairs[i];
    if (pe == low || pe == high) role = {pe == low ? high : low, pe == low, i, role.has_windows};
  }
  report.say("\nverbs features, each with its data checked");
  for (const Feature& feature : verbs_features()) {
    const std::vector<TrialOutcome> outcomes = try_feature(bootstrap, settings, feature, role);
    for (const auto [low, high] : pairs) {
      const TrialOutcome& outcome = outcome_of_pair(outcomes[low], outcomes[high]);
      const std::string route = concat(hosts[low].name, " to ", hosts[high].name);
      report.say(concat("  ", padded(feature.name, 28), route, "  ",
                        describe_outcome(feature, outcome, link_rate(hosts[low], hosts[high]))));
      if (outcome.has_failed()) {
        report.add_problem(concat(route, ", ", feature.name, ": ", outcome.note));
      }
    }
  }
}

}  // namespace

int check_cluster(const std::string& build) {
  current_call = "transom-info --check";
  std::optional<StartupWatchdog> watchdog(std::in_place, current_call, Settings().peer_timeout);
  const std::unique_ptr<Bootstrap> launcher = open_bootstrap();
  InSmallPackets bootstrap(*launcher);
  CheckReport report(bootstrap.rank() == 0);
  bool well = false;
  try {
    const Settings given = agree_on_settings(bootstrap).settings;
    const std::vector<HostReport> hosts = check_hosts(bootstrap, given);
    watchdog.reset();
    report.say("build");
    report.say_lines("  ", build);
    report_hosts(hosts, report);
    const Settings settings = settings_for_check(given, hosts[bootstrap.rank()]);
    const std::vector<PePair> pairs = check_pairs(bootstrap, settings, hosts, report);
    check_features(bootstrap, settings, hosts, pairs, report);
    well = report.finish();
  } catch (const JobError& error) {
    if (error.reports()) log_line(bootstrap.rank(), error.what());
  }
  // The launcher kills all PEs when one exits with a failure, so wait until all is printed.
  allgather(bootstrap, char{});
  bootstrap.finalized();
  return well || bootstrap.rank() != 0 ? 0 : 1;
}

}  // namespace transom
