// What one PE has recorded, in the form in which it travels to PE 0.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
  // Up to this many PEs, traffic is kept for each pair of them. Beyond, for each pair of hosts.
  static constexpr int most_pes_apart = 1024;

  double seconds = 0;    // for which it recorded
  uint32_t threads = 1;  // the most that recorded at a time
  std::vector<SiteTotals> sites;
  std::vector<RouteTotals> routes;
  std::vector<uint64_t> sizes;    // transfers by the number of bits in their size
  std::vector<uint64_t> sent;     // bytes by PE or host
  std::vector<uint64_t> fetched;  // likewise
  std::vector<TraceEvent> events;
};

// Adds to the route of that name, which is appended if it is new.
void add_route(std::vector<RouteTotals>& routes, const RouteTotals& route);

std::string encode(const PeProfile& profile);
// Throws if the bytes end early.
PeProfile decode_profile(std::string_view bytes);

}  // namespace transom
