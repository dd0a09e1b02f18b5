// The first exchange of a job: which PEs share a host, and the secret that they all know.
#pragma once

#include <sched.h>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/host_map.h"
#include "transport/socket/handshake.h"

namespace transom {

struct JobInfo {
  HostMap host_map;
  Secret secret;

  Descriptor unix_socket;  // ours, listening

  cpu_set_t cpus;                         // the union over all PEs on this kernel
  bool oversubscribed;                    // those PEs outnumber those CPUs
  std::vector<cpu_set_t> earlier_cpus{};  // of each process of this host that takes a device first
};

// Of the Unix socket on which `pe` listens. Only the job can know it before that is open.
std::string socket_name(const Secret& secret, int pe);

// Collective. `executable` is StaticData::identity.
JobInfo exchange_job_info(Bootstrap& bootstrap, const Settings& settings, uint64_t executable);

}  // namespace transom
