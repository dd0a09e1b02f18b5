// The first exchange of a job: which PEs share a host, and the secret that they all know.
#pragma once

#include <sched.h>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "route/directory.h"
#include "transport/socket/handshake.h"

namespace transom {

struct Census {
  Directory directory;
  Secret secret;

  Descriptor unix_socket;  // ours, listening
  std::vector<uint64_t> socket_numbers;

  cpu_set_t cpus;                         // of all the PEs under this kernel
  bool crowded;                           // those PEs outnumber those CPUs
  std::vector<cpu_set_t> earlier_cpus{};  // of each PE before ours on this host

  std::string socket_name(int pe) const;
};

// Collective. `executable` is StaticData::identity.
Census take_census(Bootstrap& bootstrap, const Settings& settings, uint64_t executable);

}  // namespace transom
