#include "profile/job_profile.h"

#include <algorithm>

namespace transom {

JobProfile::JobProfile(const HostMap& host_map)
    : host_map_(host_map), pes_(static_cast<size_t>(host_map.pes())) {
  const size_t side = TrafficIndex(host_map).size();
  bytes_between_.assign(side, std::vector<uint64_t>(side));
}

void JobProfile::add(int pe, const PeProfile& profile, int64_t clock_lead) {
  seconds_ = std::max(seconds_, profile.seconds);
  thread_seconds_ += profile.seconds * profile.threads;

  Pe& own = pes_.at(static_cast<size_t>(pe));
  std::vector<uint32_t> indices;
  for (const SiteTotals& site : profile.sites) {
    indices.push_back(add_site(pe, site));
    own.calls += site.count;
    (is_waiting(site.kind) ? own.waiting : own.moving) += site.seconds / profile.threads;
  }
  own.computing = std::max(profile.seconds - own.moving - own.waiting, 0.0);
  for (const TraceEvent& event : profile.events) {
    own.events.push_back(
        {indices.at(event.site), event.thread, event.start - clock_lead, event.length});
  }

  const size_t row = TrafficIndex(host_map_).of(pe);
  for (size_t other = 0; other < profile.sent.size(); ++other) {
    bytes_between_[row].at(other) += profile.sent[other];
    bytes_between_[other][row] += profile.fetched.at(other);
  }
  for (const RouteTotals& route : profile.routes) add_route(routes_, route);
  sizes_.resize(std::max(sizes_.size(), profile.sizes.size()));
  for (size_t i = 0; i < profile.sizes.size(); ++i) sizes_[i] += profile.sizes[i];
}

uint32_t JobProfile::add_site(int pe, const SiteTotals& totals) {
  const uint32_t index = site_index_.add(sites_, totals);
  Site& site = sites_[index];
  if (site.pes++ == 0 || totals.seconds < site.least_seconds) {
    site.quickest_pe = pe;
    site.least_seconds = totals.seconds;
  }
  site.most_seconds = std::max(site.most_seconds, totals.seconds);
  return index;
}

std::vector<const JobProfile::Site*> JobProfile::sites_by_time() const {
  std::vector<const Site*> sorted;
  for (const Site& site : sites_) sorted.push_back(&site);
  // The sites' addresses break ties.
  std::sort(sorted.begin(), sorted.end(), [](const Site* one, const Site* other) {
    return std::pair(other->seconds, one) < std::pair(one->seconds, other);
  });
  return sorted;
}

}  // namespace transom
