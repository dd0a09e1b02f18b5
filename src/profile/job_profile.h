// The profiles of all PEs, added up.
#pragma once

#include "bootstrap/host_map.h"
#include "profile/pe_profile.h"

namespace transom {

class JobProfile {
 public:
  struct Site : SiteTotals {
    int pes = 0;  // that called it
    // At a collective, the PE that spends the least time is the one for which the others wait.
    int quickest_pe = 0;
    double least_seconds = 0;
    double most_seconds = 0;
  };

  // Each time is the mean of the PE's threads.
  struct Pe {
    double computing = 0;
    double moving = 0;
    double waiting = 0;
    uint64_t calls = 0;
    std::vector<TraceEvent> events;  // by PE 0's clock, with indices into sites()
  };

  // The map must outlive this.
  explicit JobProfile(const HostMap& host_map);

  // Once for each PE, whose clock is `clock_lead` nanoseconds ahead of PE 0's.
  void add(int pe, const PeProfile& profile, int64_t clock_lead = 0);

  const HostMap& host_map() const { return host_map_; }
  const std::vector<Site>& sites() const { return sites_; }
  std::vector<const Site*> sites_by_time() const;
  const std::vector<Pe>& pes() const { return pes_; }
  const std::vector<RouteTotals>& routes() const { return routes_; }
  const std::vector<uint64_t>& sizes() const { return sizes_; }

  // [from][to], by PE or by host.
  const std::vector<std::vector<uint64_t>>& bytes_between() const { return bytes_between_; }
  bool is_by_pe() const { return TrafficIndex(host_map_).is_by_pe(); }

  // Of the PE that recorded for longest.
  double seconds() const { return seconds_; }
  // The site's part of the time of all PEs' threads, from 0 to 1.
  double share_of(const Site& site) const {
    return thread_seconds_ > 0 ? site.seconds / thread_seconds_ : 0;
  }

 private:
  uint32_t add_site(int pe, const SiteTotals& totals);

  const HostMap& host_map_;
  double seconds_ = 0;
  double thread_seconds_ = 0;
  std::vector<Site> sites_;
  SiteIndex site_index_;
  std::vector<Pe> pes_;
  std::vector<RouteTotals> routes_;
  std::vector<uint64_t> sizes_;
  std::vector<std::vector<uint64_t>> bytes_between_;
};

}  // namespace transom
