// What `transom-info --check` finds out about a host before it tries any other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.h"
#include "transport/rdma.h"

namespace transom {

struct HostReport {
  std::string description;        // in lines for people
  std::string problem;            // with its cure; empty if there is none
  std::optional<PortFacts> port;  // the one that a job would use
};

// Collective. By PE. The first of each host describes it; the others find only their port.
std::vector<HostReport> check_hosts(Bootstrap& bootstrap, const Settings& settings);

}  // namespace transom
