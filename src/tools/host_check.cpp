#include "tools/host_check.h"

#include <sys/resource.h>

#include "memory/huge_pages.h"
#include "memory/mapping.h"
#include "route/census.h"
#include "transport/socket/interfaces.h"

namespace transom {
namespace {

// Few programs have a heap that fits under less.
constexpr size_t ample_memlock = GiB;

constexpr const char* memlock_cure =
    "; for every job, set memlock to unlimited in /etc/security/limits.conf, or "
    "LimitMEMLOCK=infinity for the scheduler's daemon";

// Whether a limit binds this process only trying can tell: root's does not, unless in a container.
void pin(Fabric& fabric, size_t size) {
  const Mapping memory = map_private(size);
  try {
    fabric.register_memory(memory.range(), Access::local, Paging::pinned);
  } catch (const Error& error) {
    fail(error.what(), memlock_cure);
  }
}

void try_rdma(const Settings& settings, bool thorough, HostReport& report) {
  Counters unused(false);
  Poller poller;
  const std::unique_ptr<Fabric> fabric = open_fabric(settings, unused, poller);
  pin(*fabric, settings.staging_memory() + MiB);
  report.port = fabric->first_port();
  rlimit limit{};
  if (thorough && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < ample_memlock) {
    pin(*fabric, limit.rlim_cur + MiB);
  }
}

bool is_first_on_its_host(const Directory& directory) {
  int first = 0;
  while (!directory.on_this_host(first)) ++first;
  return first == directory.pe();
}

std::string describe_this_host(const Settings& settings) {
  return concat("tcp: ", describe_interfaces(settings), describe_huge_pages(), "\n",
                settings.transports.verbs ? describe_devices(settings) : "");
}

HostReport check_this_host(const Settings& settings, bool thorough) {
  HostReport report;
  if (thorough) report.description = describe_this_host(settings);
  if (!settings.transports.verbs) return report;
  try {
    if (has_rdma_device() || !settings.verbs_devices.wanted.empty())
      try_rdma(settings, thorough, report);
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
  const bool thorough = is_first_on_its_host(take_census(bootstrap, settings, 0).directory);
  HostReport own;
  together(bootstrap, [&] { own = check_this_host(settings, thorough); });
  const PortFacts port = own.port.value_or(PortFacts{});
  const auto descriptions = allgather_text(bootstrap, own.description);
  const auto problems = allgather_text(bootstrap, own.problem);
  const auto names = allgather_text(bootstrap, port.name);
  const auto kinds = allgather_text(bootstrap, port.kind);
  const auto addresses = allgather_text(bootstrap, port.address);
  const auto mtus = allgather(bootstrap, port.mtu);
  std::vector<HostReport> reports(descriptions.size());
  for (size_t pe = 0; pe < reports.size(); ++pe) {
    reports[pe] = {descriptions[pe], problems[pe], std::nullopt};
    if (!names[pe].empty()) reports[pe].port = {names[pe], kinds[pe], addresses[pe], mtus[pe]};
  }
  return reports;
}

}  // namespace transom
