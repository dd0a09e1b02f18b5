// The verbs features that jobs rely on, and how `transom-info --check` tries one.
#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "tools/trials.h"

namespace transom {

struct Feature {
  using OnTransport = TrialOutcome (*)(Trial&);
  using OnPe = TrialOutcome (*)(Trial&, LocalPe&);

  std::string_view name;
  std::variant<OnTransport, OnPe> steps;
  size_t bytes = 0;  // of one operation, if its result is a bandwidth
  LeaseKind leases = LeaseKind::automatic;
  RendezvousScheme scheme = RendezvousScheme::automatic;
};

std::span<const Feature> verbs_features();

// Collective. Each feature gets a transport of its own, so one that fails harms no other. Returns
// each PE's half of the outcome. `settings.transports.verbs` says whether this PE has a NIC.
std::vector<TrialOutcome> try_feature(Bootstrap& bootstrap, Settings settings,
                                      const Feature& feature, const Trial::Role& role);

// The half that counts: the one with the cause of a failure, or else the origin's.
const TrialOutcome& outcome_of_pair(const TrialOutcome& origin, const TrialOutcome& target);

}  // namespace transom
