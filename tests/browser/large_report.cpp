// large_report PES: prints the report of a job too large to run here. Its PEs' profiles are made
// up: 32 PEs to a host, on a torus 32 wide. PE 700 computes for longer, and each PE also sends to
// PE 0.
#include <iostream>

#include "profile/json.h"
#include "profile/report_page.h"

namespace transom {
namespace {

constexpr int width = 32;

SiteTotals site_at(unsigned line, const char* call, CallKind kind, uint64_t count, double seconds) {
  const uint64_t bytes = kind == CallKind::collective ? 0 : 8 * count;
  return {call, {"/src/solver.c", line, "exchange_halos", "solver"}, kind, count, bytes, seconds};
}

PeProfile profile_of(int pe, const HostMap& host_map) {
  PeProfile profile;
  profile.seconds = 10;
  profile.sites = {
      site_at(41, "shmem_double_g", CallKind::get, 1200, 2.0 + pe % 5 * 0.1),
      site_at(90, "shmem_barrier_all", CallKind::collective, 100, pe == 700 ? 0.1 : 4)};
  for (unsigned line = 100; line < 130; ++line) {
    profile.sites.push_back(site_at(line, "shmem_putmem", CallKind::put, 10 * line, 1.0 / line));
  }
  profile.routes = {{"shm", 2000, 1 << 21}, {"verbs", 2001, 1 << 21}};
  profile.sizes = {0, 0, 0, 0, 1200, 0, 0, 0, 0, 0, 0, 2801};

  const int pes = host_map.pes();
  const TrafficIndex index(host_map);
  profile.sent.resize(index.size());
  profile.fetched = profile.sent;
  for (const int step : {1, pes - 1, width, pes - width}) {
    const int other = (pe + step) % pes;
    profile.sent[index.of(other)] += 1 << 20;
  }
  profile.sent[0] += 1024;
  return profile;
}

std::string report_of(int pes) {
  std::vector<HostMap::Entry> entries;
  std::vector<std::string> names;
  for (int pe = 0; pe < pes; ++pe) {
    entries.push_back({pe / width, true});
    if (pe % width == 0) names.push_back("node" + std::to_string(pe / width));
  }
  const HostMap host_map(0, entries, names, true);
  JobProfile job(host_map);
  for (int pe = 0; pe < pes; ++pe) job.add(pe, decode_profile(encode(profile_of(pe, host_map))));
  return report_page(profile_json(job));
}

}  // namespace
}  // namespace transom

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::cout << transom::report_of(std::stoi(argv[1]));
}
