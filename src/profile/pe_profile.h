// What one PE has recorded, in the form in which it travels to PE 0.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "bootstrap/host_map.h"
#include "debug/source_lines.h"
#include "profile/call_kind.h"

namespace transom {

struct SiteTotals {
  std::string call;
  SourceLine place;
  CallKind kind{};
  uint64_t count = 0;
  uint64_t bytes = 0;
  double seconds = 0;

  // Equal for the copies of a call that a compiler has made by inlining or unrolling.
  std::string key() const;
  void add(const SiteTotals& other);
};

// Keeps a list in which each place of the program stands once.
class SiteIndex {
 public:
  // Returns the site's index in the list.
  template <class Site>
  uint32_t add(std::vector<Site>& list, const SiteTotals& site) {
    const auto [entry, is_new] = by_key_.emplace(site.key(), list.size());
    is_new ? list.push_back({site}) : list[entry->second].add(site);
    return entry->second;
  }

 private:
  std::map<std::string, uint32_t> by_key_;
};

// Traffic is kept for each pair of PEs, or in a large job for each pair of hosts.
class TrafficIndex {
 public:
  explicit TrafficIndex(const HostMap& host_map) : host_map_(host_map) {}

  bool is_by_pe() const { return host_map_.pes() <= 1024; }
  size_t size() const {
    return static_cast<size_t>(is_by_pe() ? host_map_.pes() : host_map_.hosts());
  }
  size_t of(int pe) const { return static_cast<size_t>(is_by_pe() ? pe : host_map_.host_of(pe)); }

 private:
  const HostMap& host_map_;
};

struct RouteTotals {
  std::string route;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

struct TraceEvent {
  uint32_t site;  // an index
  uint32_t thread;
  int64_t start;  // nanoseconds
  int64_t length;
};

struct PeProfile {
  double seconds = 0;    // for which it recorded
  uint32_t threads = 1;  // the most that recorded at a time
  std::vector<SiteTotals> sites;
  std::vector<RouteTotals> routes;
  std::vector<uint64_t> sizes;    // transfers by the number of bits in their size
  std::vector<uint64_t> sent;     // bytes, by TrafficIndex
  std::vector<uint64_t> fetched;  // likewise
  std::vector<TraceEvent> events;
};

// Adds to the route of that name, which is appended if it is new.
void add_route(std::vector<RouteTotals>& routes, const RouteTotals& route);

std::string encode(const PeProfile& profile);
// Throws if the bytes end early.
PeProfile decode_profile(std::string_view bytes);

}  // namespace transom
