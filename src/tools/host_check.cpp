#include "tools/host_check.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/settings_table.h"
#include "base/words.h"
#include "control/connectivity.h"
#include "control/job_info.h"
#include "memory/huge_pages.h"
#include "memory/mapping.h"
#include "tools/check_plan.h"
#include "topology/system_files.h"
#include "transport/socket/interfaces.h"

namespace transom {
namespace {

// Few programs have a heap that can be pinned under a lower memlock limit.
constexpr size_t ample_memlock = GiB;

constexpr const char* memlock_cure =
    "; for every job, set memlock to unlimited in /etc/security/limits.conf, or "
    "LimitMEMLOCK=infinity for the scheduler's daemon";

// Only pinning shows whether the limit applies: root is exempt, except in a container.
void pin(Transport& transport, size_t size) {
  const Mapping memory = map_private(size);
  try {
    transport.register_memory(memory.range(), Access::local, Paging::pinned);
  } catch (const Error& error) {
    fail(error.what(), memlock_cure);
  }
}

void try_rdma(const Settings& settings, const PortChoice& choice, bool thorough,
              HostReport& report) {
  Counters unused(false);
  const std::unique_ptr<Transport> transport = open_verbs_transport(settings, unused, choice);
  pin(*transport, settings.staging_memory() + 2 * MiB);
  report.port = transport->capabilities().first_port;
  report.has_windows = transport->capabilities().windows;
  rlimit limit{};
  if (thorough && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < ample_memlock) {
    pin(*transport, limit.rlim_cur + MiB);
  }
}

std::string describe_kernel() {
  utsname system{};
  uname(&system);
  return concat("kernel: ", system.sysname, " ", system.release, " on ", system.machine, "\n");
}

// The files that were really loaded, whose names carry their versions.
std::string describe_libraries() {
  const std::string maps = read_file("/proc/self/maps");
  std::set<std::string_view> paths;
  for (const std::string_view word : split(maps, " \n")) {
    const std::string_view name = word.substr(word.rfind('/') + 1);
    if (name.starts_with("libmpi") || name.starts_with("libibverbs")) paths.insert(word);
  }
  std::string list;
  for (const std::string_view path : paths) add_item(list, ", ", path);
  return list.empty() ? "" : concat("libraries: ", list, "\n");
}

std::string describe_limits() {
  rlimit memlock{};
  rlimit files{};
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  getrlimit(RLIMIT_NOFILE, &files);
  return concat("limits: memlock ",
                memlock.rlim_cur == RLIM_INFINITY ? "unlimited" : concat(Bytes{memlock.rlim_cur}),
                ", open files ", files.rlim_cur, "\n");
}

std::string describe_changed_settings(const Settings& settings) {
  const Settings defaults;
  std::string list;
  for (const Setting& setting : settings_table()) {
    const std::string value = setting.value.print(settings);
    if (value != setting.value.print(defaults)) add_item(list, "; ", setting.names[0], "=", value);
  }
  return concat("settings: ", list.empty() ? "all as by default" : list, "\n");
}

std::string describe_this_host(const Settings& settings) {
  return concat(describe_kernel(), describe_libraries(), describe_limits(),
                describe_changed_settings(settings), "tcp: ", describe_interfaces(settings),
                describe_huge_pages(), "\n",
                settings.transports.verbs ? describe_devices(settings) : "");
}

HostReport check_this_host(const Settings& settings, const PortChoice& choice, bool thorough) {
  HostReport report;
  if (thorough) report.description = describe_this_host(settings);
  if (!settings.transports.verbs) return report;
  try {
    if (has_rdma_device() || !settings.verbs_devices.wanted.empty())
      try_rdma(settings, choice, thorough, report);
  } catch (const Error& error) {
    report.problem = concat(report.port ? "most of a heap would be staged, which is slower: "
                                        : "RDMA cannot be used, so jobs take TCP: ",
                            error.what());
  }
  return report;
}

}  // namespace

std::vector<HostReport> check_hosts(Bootstrap& bootstrap, const Settings& settings) {
  // If every PE of a host pinned as much as the limit, together they could exhaust its memory.
  const HostMap host_map = exchange_job_info(bootstrap, settings, 0).host_map;
  const bool thorough = host_map.first_pe_on_this_host() == host_map.pe();
  const PortChoice choice = choose_ports(bootstrap, host_map, settings);
  HostReport own;
  together(bootstrap, [&] { own = check_this_host(settings, choice, thorough); });
  const PortFacts port = own.port.value_or(PortFacts{});
  const auto descriptions = allgather_text(bootstrap, own.description);
  const auto problems = allgather_text(bootstrap, own.problem);
  const auto names = allgather_text(bootstrap, port.name);
  const auto kinds = allgather_text(bootstrap, port.kind);
  const auto addresses = allgather_text(bootstrap, port.address);
  struct Figures {
    unsigned mtu;
    unsigned speed;
    bool has_windows;
  };
  const auto figures = allgather(bootstrap, Figures{port.mtu, port.speed, own.has_windows});
  const std::vector<size_t> host_kinds = sort_into_kinds(descriptions);
  std::vector<HostReport> reports;
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    const auto [mtu, speed, has_windows] = figures[pe];
    HostReport& report =
        reports.emplace_back(HostReport{host_map.host_name_of(pe), descriptions[pe], problems[pe],
                                        std::nullopt, has_windows, host_kinds[pe]});
    if (!names[pe].empty()) report.port = {names[pe], kinds[pe], addresses[pe], mtu, speed};
  }
  return reports;
}

void report_hosts(std::span<const HostReport> hosts, CheckReport& report) {
  const bool some_rdma =
      std::ranges::any_of(hosts, [](const auto& host) { return host.port.has_value(); });
  std::map<size_t, std::pair<const HostReport*, std::vector<std::string>>> by_kind;
  std::map<std::string, std::vector<std::string>> by_problem;
  for (const HostReport& host : hosts) {
    if (host.description.empty()) continue;
    auto& [first, names] = by_kind[host.kind];
    if (names.empty()) first = &host;
    names.push_back(host.name);
    if (!host.problem.empty()) {
      by_problem[host.problem].push_back(host.name);
    } else if (some_rdma && !host.port) {
      by_problem
          ["unlike others it has no RDMA device, so jobs reach it by TCP; if it should have "
           "one, load its driver"]
              .push_back(host.name);
    }
  }
  report.say("\nhosts");
  for (const auto& [kind, alike] : by_kind) {
    const auto& [first, names] = alike;
    report.say(
        concat("  ", list_names(names),
               names.size() > 1 ? concat(": alike, with the addresses of ", first->name) : ""));
    report.say_lines("    ", first->description);
  }
  for (const auto& [problem, names] : by_problem) {
    report.add_problem(concat(list_names(names), ": ", problem));
  }
}

unsigned link_rate(const HostReport& one, const HostReport& other) {
  return one.port && other.port ? std::min(one.port->speed, other.port->speed) : 0;
}

}  // namespace transom
