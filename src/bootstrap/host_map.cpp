#include "bootstrap/host_map.h"

#include "base/text.h"

namespace transom {

HostMap::HostMap(int pe, std::vector<Entry> entries, std::vector<std::string> host_names,
                 bool shared_memory)
    : pe_(pe),
      entries_(std::move(entries)),
      host_names_(std::move(host_names)),
      shared_memory_(shared_memory),
      pes_by_host_(host_names_.size()) {
  for (int other = 0; other < pes(); ++other) {
    std::vector<int>& neighbours = pes_by_host_[host_of(other)];
    local_ranks_.push_back(static_cast<int>(neighbours.size()));
    neighbours.push_back(other);
  }
}

std::string HostMap::name_of(int pe) const { return concat("PE ", pe, " on ", host_name_of(pe)); }

}  // namespace transom
