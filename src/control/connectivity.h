// Finds out whether the NICs of a job reach each other. An active port says nothing of the network
// behind it.
#pragma once

#include <span>

#include "base/clock.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/host_map.h"
#include "transport/transport.h"

namespace transom {

// Collective. Each PE of `ring`, which has two or more, reads a byte of the next. Throws JobError
// if one cannot.
void probe_connectivity(Bootstrap& bootstrap, const HostMap& host_map, Transport* transport,
                        std::span<const int> ring, Clock::duration timeout);

// Collective. Where hosts have several ports, it tries which of them reach each other, and chooses
// those that all hosts share. The choice is empty if there is none to make, or nothing to choose.
PortChoice choose_ports(Bootstrap& bootstrap, const HostMap& host_map, const Settings& settings);

}  // namespace transom
