// Which PE is on which host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace transom {

class HostMap {
 public:
  struct Entry {
    int host;
    bool same_executable;
  };

  HostMap(int pe, std::vector<Entry> entries, std::vector<std::string> host_names,
          bool shared_memory);

  int pe() const { return pe_; }
  int pes() const { return static_cast<int>(entries_.size()); }

  // Hosts are numbered from 0, in the order of their first PEs.
  int hosts() const { return static_cast<int>(host_names_.size()); }
  int host_of(int pe) const { return entries_[pe].host; }
  bool on_this_host(int pe) const { return host_of(pe) == host_of(pe_); }
  int host() const { return host_of(pe_); }
  // Ascending. A PE's local rank is its place among them.
  std::span<const int> pes_of(int host) const {
    return std::span(pes_by_host_).subspan(starts_[host], starts_[host + 1] - starts_[host]);
  }
  int local_rank_of(int pe) const { return local_ranks_[pe]; }
  int first_pe_on_this_host() const { return pes_of(host()).front(); }
  int pes_on_this_host() const { return static_cast<int>(pes_of(host()).size()); }

  // Whether two PEs map each other's heap and control segment. This is an equivalence relation.
  bool share_memory(int one, int other) const {
    return one == other || (shared_memory_ && host_of(one) == host_of(other));
  }

  // Whether `pe` runs our executable. Only then are static variables symmetric with it.
  bool same_executable(int pe) const { return entries_[pe].same_executable; }

  const std::string& host_name_of(int pe) const { return host_names_[host_of(pe)]; }

  // "PE 3 on node7"
  std::string name_of(int pe) const;

 private:
  int pe_;
  std::vector<Entry> entries_;
  std::vector<std::string> host_names_;
  bool shared_memory_;
  std::vector<int> pes_by_host_;
  std::vector<int> starts_;  // of each host in that, and its end
  std::vector<int> local_ranks_;
};

}  // namespace transom
