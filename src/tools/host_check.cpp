#include "tools/host_check.h"

#include <sys/resource.h>

#include "control/job_info.h"
#include "memory/huge_pages.h"
#include "memory/mapping.h"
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

void try_rdma(const Settings& settings, bool thorough, HostReport& report) {
  Counters unused(false);
  const std::unique_ptr<Transport> transport = open_verbs_transport(settings, unused);
  pin(*transport, settings.staging_memory() + 2 * MiB);
  report.port = transport->capabilities().first_port;
  rlimit limit{};
  if (thorough && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < ample_memlock) {
    pin(*transport, limit.rlim_cur + MiB);
  }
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
  const HostMap host_map = exchange_job_info(bootstrap, settings, 0).host_map;
  const bool thorough = host_map.first_pe_on_this_host() == host_map.pe();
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
