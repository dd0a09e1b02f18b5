// What `transom-info --check` finds out about a host before it tries any other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.h"
#include "tools/check_report.h"
#include "transport/transport.h"

namespace transom {

struct HostReport {
  std::string name;
  std::string description;        // several lines of text; only a host's first PE has one
  std::string problem;            // with its cure; empty if there is none
  std::optional<PortFacts> port;  // the port that a job would use
  bool has_windows = false;
  size_t kind = 0;  // the same for hosts that differ only in their addresses
};

// Collective; one report per PE. Each host's first PE describes it; the others find only a port.
std::vector<HostReport> check_hosts(Bootstrap& bootstrap, const Settings& settings);

// Describes each kind of host once.
void report_hosts(std::span<const HostReport> hosts, CheckReport& report);

// In Mbit/s, of the slower port; 0 if it is unknown.
unsigned link_rate(const HostReport& one, const HostReport& other);

}  // namespace transom
