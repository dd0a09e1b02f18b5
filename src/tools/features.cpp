#include "tools/features.h"

#include <algorithm>

#include "tools/bare_pe.h"

namespace transom {
namespace {

constexpr LeaseKind by_window = LeaseKind::window;
constexpr LeaseKind by_registration = LeaseKind::registration;

constexpr auto all_features = std::to_array<Feature>({
    {"inline WRITE and flush", try_inline_write},
    {"WRITE by the bounce ring", try_bounced_write, trial_block},
    {"WRITE in place", try_write_in_place, trial_block},
    {"WRITE, pinned each time", try_write_with_pinning, trial_block},
    {"READ of 8 bytes", try_short_read},
    {"READ in place", try_read_in_place, trial_block},
    {"data, fence, flag", try_fence},
    {"data, flush, flag", try_flush},
    {"SEND of 8 bytes and answer", try_short_message},
    {"SEND of 1 MiB", try_long_message, trial_block},
    {"fetch-add", try_fetch_add},
    {"compare-swap", try_compare_swap},
    {"put by pull, windows", try_rendezvous_put, trial_block, by_window, RendezvousScheme::pull},
    {"put by push, windows", try_rendezvous_put, trial_block, by_window, RendezvousScheme::push},
    {"get by push, windows", try_rendezvous_get, trial_block, by_window},
    {"revoked window", try_revoked_key, 0, by_window},
    {"put by pull, registrations", try_rendezvous_put, trial_block, by_registration,
     RendezvousScheme::pull},
    {"put by push, registrations", try_rendezvous_put, trial_block, by_registration,
     RendezvousScheme::push},
    {"get by push, registrations", try_rendezvous_get, trial_block, by_registration},
    {"revoked registration", try_revoked_key, 0, by_registration},
    {"on-demand paging", try_paging, trial_block},
});

// The user's settings stay, except those that choose a route.
void choose_route(Settings& settings, const Feature& feature) {
  const Settings defaults;
  settings.transports = {
      .shm = false, .verbs = settings.transports.verbs, .tcp = true, .chosen = true};
  settings.stats = true;
  settings.info = settings.debug = false;
  settings.rails = 1;
  settings.direct_peers = defaults.direct_peers;
  settings.atomics = AtomicsPolicy::cpu;
  settings.registration = RegistrationPolicy::staged;
  settings.rendezvous = feature.scheme;
  settings.rendezvous_threshold = std::min(settings.rendezvous_threshold, trial_block / 2);
  settings.zero_copy_threshold = defaults.zero_copy_threshold;
  // To ask for windows would make a NIC without them fail every pair's trial.
  settings.leases = feature.leases == by_window ? LeaseKind::automatic : feature.leases;
}

TrialOutcome take_part(Bootstrap& bootstrap, const Settings& settings, const Feature& feature,
                       const Trial::Role& role) {
  Trial trial(bootstrap, settings, role);
  const auto check_windows = [&] {
    if (feature.leases == by_window && !role.has_windows) {
      throw FeatureAbsent("type 2B windows are not in use");
    }
  };
  if (const auto* steps = std::get_if<Feature::OnTransport>(&feature.steps)) {
    return trial.run([&] {
      check_windows();
      return (*steps)(trial);
    });
  }
  try {
    BarePe pe(bootstrap, settings, 2 * trial_block);
    return trial.run([&] {
      check_windows();
      return std::get<Feature::OnPe>(feature.steps)(trial, pe.local());
    });
  } catch (const JobError& error) {
    // The PE that knows the cause need not be in a pair.
    const auto causes = allgather_text(bootstrap, error.reports() ? error.what() : "");
    return {.verdict = TrialOutcome::Verdict::failed, .note = std::ranges::max(causes)};
  }
}

}  // namespace

std::span<const Feature> verbs_features() { return all_features; }

std::vector<TrialOutcome> try_feature(Bootstrap& bootstrap, Settings settings,
                                      const Feature& feature, const Trial::Role& role) {
  choose_route(settings, feature);
  const TrialOutcome own = take_part(bootstrap, settings, feature, role);
  struct Figures {
    TrialOutcome::Verdict verdict;
    double microseconds;
  };
  const auto figures = allgather(bootstrap, Figures{own.verdict, own.microseconds});
  const auto notes = allgather_text(bootstrap, own.note);
  std::vector<TrialOutcome> outcomes;
  for (size_t pe = 0; pe < notes.size(); ++pe) {
    outcomes.push_back({figures[pe].verdict, figures[pe].microseconds, notes[pe]});
  }
  return outcomes;
}

const TrialOutcome& outcome_of_pair(const TrialOutcome& origin, const TrialOutcome& target) {
  return target.verdict > origin.verdict ? target : origin;
}

}  // namespace transom
