#include "collective/layout.h"

#include <algorithm>
#include <unordered_map>

#include "bootstrap/host_map.h"

namespace transom {

std::vector<int> find_hosts(const HostMap& host_map) {
  std::vector<int> hosts;
  hosts.reserve(static_cast<size_t>(host_map.pes()));
  std::vector<std::vector<int>> firsts_by_machine(static_cast<size_t>(host_map.hosts()));
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    std::vector<int>& firsts = firsts_by_machine[static_cast<size_t>(host_map.host_of(pe))];
    const auto first =
        std::ranges::find_if(firsts, [&](int other) { return host_map.share_memory(pe, other); });
    hosts.push_back(first == firsts.end() ? firsts.emplace_back(pe) : *first);
  }
  return hosts;
}

Layout::Layout(const Members& members, std::span<const int> hosts, int pe)
    : members_(members), hosts_(hosts) {
  const int here = hosts[pe];
  const int own_rank = members.rank_of(pe);
  std::unordered_map<int, int> populations;
  for (int rank = 0; rank < members.size(); ++rank) {
    const int member = members.world_pe(rank);
    const int population = ++populations[hosts[member]];
    most_on_a_host_ = std::max(most_on_a_host_, population);
    if (rank == 0 || hosts[member] != hosts[members.world_pe(rank - 1)]) ++runs_;
    if (population == 1) {
      if (hosts[member] == here) host_ = this->hosts();
      leaders_.push_back(member);
    }
    if (hosts[member] == here) locals_.push_back(member);
    if (member == pe) place_ = population - 1;
  }
  const auto is_in_run = [&](int place) {
    return members.rank_of(locals_[place]) - place == own_rank - place_;
  };
  while (!is_in_run(run_start_)) ++run_start_;
  while (run_start_ + run_size_ < locals().count() && is_in_run(run_start_ + run_size_))
    ++run_size_;
}

int Layout::host_of(int pe) const {
  const auto leader =
      std::ranges::find(leaders_, hosts_[pe], [this](int each) { return hosts_[each]; });
  return static_cast<int>(leader - leaders_.begin());
}

std::vector<int> Layout::one_of_each_run(bool first) const {
  std::vector<int> pes;
  for (int rank = 0; rank < members_.size(); ++rank) {
    const int member = members_.world_pe(rank);
    if (pes.empty() || hosts_[member] != hosts_[pes.back()]) pes.push_back(member);
    if (!first) pes.back() = member;
  }
  return pes;
}

Placement::Placement(const Members& members, std::span<const int> hosts) {
  std::unordered_map<int, size_t> numbers;
  std::vector<std::vector<int>> ranks_by_host;
  for (int rank = 0; rank < members.size(); ++rank) {
    const auto [number, is_new] =
        numbers.try_emplace(hosts[members.world_pe(rank)], numbers.size());
    std::vector<int>& ranks = is_new ? ranks_by_host.emplace_back() : ranks_by_host[number->second];
    ranks.push_back(rank);
  }
  starts_.push_back(0);
  for (const std::vector<int>& ranks : ranks_by_host) {
    ranks_.insert(ranks_.end(), ranks.begin(), ranks.end());
    starts_.push_back(static_cast<int>(ranks_.size()));
  }
}

}  // namespace transom
