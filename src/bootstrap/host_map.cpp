#include "bootstrap/host_map.h"

#include "base/text.h"

namespace transom {

HostMap::HostMap(int pe, std::vector<Entry> entries, std::vector<std::string> host_names,
                 bool shared_memory)
    : pe_(pe),
      entries_(std::move(entries)),
      host_names_(std::move(host_names)),
      shared_memory_(shared_memory) {
  for (int other = 0; other < pes(); ++other) pes_on_this_host_ += on_this_host(other) ? 1 : 0;
}

int HostMap::first_pe_on_this_host() const {
  int first = 0;
  while (!on_this_host(first)) ++first;
  return first;
}

std::string HostMap::name_of(int pe) const { return concat("PE ", pe, " on ", host_name_of(pe)); }

}  // namespace transom
