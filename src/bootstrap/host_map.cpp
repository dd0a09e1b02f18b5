#include "bootstrap/host_map.h"

#include <numeric>

#include "base/text.h"

namespace transom {

HostMap::HostMap(int pe, std::vector<Entry> entries, std::vector<std::string> host_names,
                 bool shared_memory)
    : pe_(pe),
      entries_(std::move(entries)),
      host_names_(std::move(host_names)),
      shared_memory_(shared_memory),
      pes_by_host_(entries_.size()),
      starts_(host_names_.size() + 1) {
  local_ranks_.reserve(entries_.size());
  for (const Entry& entry : entries_) local_ranks_.push_back(starts_[entry.host + 1]++);
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (int other = 0; other < pes(); ++other) {
    pes_by_host_[starts_[host_of(other)] + local_ranks_[other]] = other;
  }
}

std::string HostMap::name_of(int pe) const { return concat("PE ", pe, " on ", host_name_of(pe)); }

}  // namespace transom
