#include "control/job_info.h"

#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/random.h"
#include "bootstrap/launcher.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

struct HostInfo {
  uint64_t kernel;
  uint64_t executable;
  std::array<char, 64> name;
};

HostInfo own_info(uint64_t executable) {
  HostInfo info{.kernel = std::hash<std::string>{}(read_file("/proc/sys/kernel/random/boot_id")),
                .executable = executable,
                .name = {}};
  host_name().copy(info.name.data(), info.name.size() - 1);
  return info;
}

// Boot ids and host names do not identify a host: containers and cloned machines share them. PEs
// can share memory only if they reach each other's Unix socket and have the same user.
bool within_reach(const Secret& secret, int pe) {
  const Descriptor socket = open_socket(AF_UNIX);
  if (!socket) fail("cannot open a Unix socket: ", Errno{errno}, "; raise ulimit -n");
  const SocketAddress address(socket_name(secret, pe));
  if (connect(socket.get(), address.get(), address.size()) == 0) return same_user(socket);
  return errno == EAGAIN;  // the socket exists, but its backlog is full
}

int first_on_this_host(const Shared<HostInfo>& infos, const Secret& secret, int pe) {
  int first = 0;
  while (first < pe && !(infos[first].kernel == infos[pe].kernel && within_reach(secret, first))) {
    ++first;
  }
  return first;
}

HostMap make_host_map(const Shared<HostInfo>& infos, const std::vector<int>& firsts, int pe,
                      const Settings& settings) {
  std::vector<HostMap::Entry> entries;
  std::vector<std::string> host_names;
  for (int other = 0; other < std::ssize(firsts); ++other) {
    const bool is_first = firsts[other] == other;
    const int host = is_first ? static_cast<int>(host_names.size()) : entries[firsts[other]].host;
    if (is_first) host_names.emplace_back(infos[other].name.data());
    entries.push_back({host, infos[other].executable == infos[pe].executable});
  }
  return {pe, std::move(entries), std::move(host_names), settings.transports.shm};
}

// Ranks that are not PEs of this job use the host's cores too, and may be PEs of another job that
// takes devices. Only the launcher knows of them, and it does not say where they are bound.
void count_other_ranks(JobInfo& job_info) {
  const std::optional<LaunchedAs> place = launched_on_host_as();
  if (!place || place->size == job_info.host_map.pes_on_this_host()) return;
  cpu_set_t anywhere{};
  for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); ++cpu) CPU_SET(cpu, &anywhere);
  job_info.oversubscribed |= static_cast<unsigned>(place->size) > usable_cores(anywhere);
  job_info.earlier_cpus.assign(static_cast<size_t>(place->rank), anywhere);
}

}  // namespace

std::string socket_name(const Secret& secret, int pe) {
  return concat("transom-", keyed_hash(secret, std::array{static_cast<uint64_t>(pe)}));
}

JobInfo exchange_job_info(Bootstrap& bootstrap, const Settings& settings, uint64_t executable) {
  const int pe = bootstrap.rank();
  Secret secret = pe == 0 ? Secret{random_word(), random_word()} : Secret{};
  bootstrap.merge(writable_bytes_of(secret));
  HostInfo info{};
  cpu_set_t own_cpus{};
  Descriptor socket;
  together(bootstrap, [&] {
    info = own_info(executable);
    own_cpus = allowed_cpus();
    socket = listen_unix(socket_name(secret, pe));
  });
  const Shared infos = share(bootstrap, info);
  const Shared cpus = share(bootstrap, own_cpus);
  int first = pe;
  together(bootstrap, [&] { first = first_on_this_host(infos, secret, pe); });

  JobInfo job_info{.host_map = make_host_map(infos, allgather(bootstrap, first), pe, settings),
                   .secret = secret,
                   .unix_socket = std::move(socket),
                   .cpus = {},
                   .oversubscribed = false};
  unsigned neighbours = 0;
  for (int other = 0; other < bootstrap.size(); ++other) {
    if (infos[other].kernel != info.kernel) continue;
    CPU_OR(&job_info.cpus, &job_info.cpus, &cpus[other]);
    ++neighbours;
    if (other < pe && job_info.host_map.on_this_host(other)) {
      job_info.earlier_cpus.push_back(cpus[other]);
    }
  }
  job_info.oversubscribed = neighbours > usable_cores(job_info.cpus);
  if (bootstrap.from_communicator()) count_other_ranks(job_info);
  return job_info;
}

}  // namespace transom
