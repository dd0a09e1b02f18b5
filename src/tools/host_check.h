// What `transom-info --check` finds out about a host before it tries any other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.h"
#include "transport/transport.h"

namespace transom {

struct HostReport {
  std::string description;        // several lines of text
  std::string problem;            // with its cure; empty if there is none
  std::optional<PortFacts> port;  // the port that a job would use
};

// Collective; one report per PE. Each host's first PE describes it; the others find only a port.
std::vector<HostReport> check_hosts(Bootstrap& bootstrap, const Settings& settings);

}  // namespace transom
