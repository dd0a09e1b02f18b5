#include "control/job_info.h"

#include <cerrno>

#include "base/error.h"
#include "base/random.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "transport/socket/sockets.h"

namespace transom {
namespace {

struct PeerInfo {
  Secret secret;  // only PE 0's is used
  uint64_t kernel;
  uint64_t socket_number;
  uint64_t executable;
  std::array<char, 64> host_name;
  cpu_set_t cpus;
};

std::string name_of_socket(uint64_t number) { return concat("transom-", number); }

PeerInfo own_info(uint64_t executable) {
  PeerInfo info{.secret = {random_word(), random_word()},
                .kernel = std::hash<std::string>{}(read_file("/proc/sys/kernel/random/boot_id")),
                .socket_number = random_word(),
                .executable = executable,
                .host_name = {},
                .cpus = allowed_cpus()};
  host_name().copy(info.host_name.data(), info.host_name.size() - 1);
  return info;
}

// Boot ids and host names do not identify a host: containers and cloned machines share them. PEs
// can share memory only if they reach each other's Unix socket and have the same user.
bool within_reach(const PeerInfo& info) {
  const Descriptor socket = open_socket(AF_UNIX);
  if (!socket) fail("cannot open a Unix socket: ", Errno{errno}, "; raise ulimit -n");
  const SocketAddress address(name_of_socket(info.socket_number));
  if (connect(socket.get(), address.get(), address.size()) == 0) return same_user(socket);
  return errno == EAGAIN;  // the socket exists, but its backlog is full
}

int first_on_this_host(const std::vector<PeerInfo>& infos, int pe) {
  int first = 0;
  while (first < pe && !(infos[first].kernel == infos[pe].kernel && within_reach(infos[first]))) {
    ++first;
  }
  return first;
}

HostMap make_host_map(const std::vector<PeerInfo>& infos, const std::vector<int>& firsts, int pe,
                      const Settings& settings) {
  std::vector<HostMap::Entry> entries;
  std::vector<std::string> host_names;
  for (int other = 0; other < std::ssize(infos); ++other) {
    const bool is_first = firsts[other] == other;
    const int host = is_first ? static_cast<int>(host_names.size()) : entries[firsts[other]].host;
    if (is_first) host_names.emplace_back(infos[other].host_name.data());
    entries.push_back({host, infos[other].executable == infos[pe].executable});
  }
  return {pe, std::move(entries), std::move(host_names), settings.transports.shm};
}

}  // namespace

std::string JobInfo::socket_name(int pe) const { return name_of_socket(socket_numbers[pe]); }

JobInfo exchange_job_info(Bootstrap& bootstrap, const Settings& settings, uint64_t executable) {
  const int pe = bootstrap.rank();
  PeerInfo info{};
  Descriptor socket;
  together(bootstrap, [&] {
    info = own_info(executable);
    socket = listen_unix(name_of_socket(info.socket_number));
  });
  const std::vector<PeerInfo> infos = allgather(bootstrap, info);
  int first = pe;
  together(bootstrap, [&] { first = first_on_this_host(infos, pe); });

  JobInfo job_info{.host_map = make_host_map(infos, allgather(bootstrap, first), pe, settings),
                   .secret = infos[0].secret,
                   .unix_socket = std::move(socket),
                   .socket_numbers = {},
                   .cpus = {},
                   .oversubscribed = false};
  unsigned neighbours = 0;
  for (const PeerInfo& other : infos) {
    job_info.socket_numbers.push_back(other.socket_number);
    if (other.kernel != info.kernel) continue;
    CPU_OR(&job_info.cpus, &job_info.cpus, &other.cpus);
    ++neighbours;
  }
  for (int other = 0; other < pe; ++other) {
    if (job_info.host_map.on_this_host(other)) job_info.earlier_cpus.push_back(infos[other].cpus);
  }
  job_info.oversubscribed = neighbours > usable_cores(job_info.cpus);
  return job_info;
}

}  // namespace transom
