#include "control/connectivity.h"

#include <sched.h>

#include <algorithm>
#include <future>
#include <map>
#include <numeric>

#include "base/health.h"
#include "bootstrap/launcher.h"
#include "memory/mapping.h"

namespace transom {
namespace {

struct Ends {
  ConnectionAddress to_next;
  ConnectionAddress from_previous;
  RemotePlace flush_words;
};

class Probe final : public Receiver {
 public:
  explicit Probe(Transport& transport)
      : region_(transport.register_memory(page_.range(), Access::symmetric, Paging::pinned)),
        worker_(transport.open_worker({.registry = &registry_, .bounce_size = 16 * KiB})) {}

  Ends ends() const { return {to_next_->address(), from_previous_->address(), region_->remote()}; }
  void accept(const Ends& previous) { from_previous_->connect(previous.to_next, {}); }

  void read_from(const Ends& next, Clock::duration timeout) {
    to_next_->connect(next.from_previous, next.flush_words);
    to_next_->start();
    to_next_->post({.kind = RdmaRequest::Kind::get,
                    .local = page_.range().last(1),
                    .remote = next.flush_words,
                    .awaited = true,
                    .copied = true});
    to_next_->flush(CompletionLevel::local, completion_);
    for (const auto deadline = Clock::now() + timeout; completion_.pending != 0; sched_yield()) {
      if (Clock::now() > deadline) fail("a read never completed");
      worker_->poll(PollMode::thorough);
    }
    health_.check();
  }

 private:
  void closed(const std::string& cause, Fault /*fault*/) override { health_.set_failed(cause); }

  Mapping page_ = map_private(4 * KiB);
  std::shared_ptr<const MemoryRegion> region_;
  Registry registry_;
  Health health_;
  Completion completion_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Connection> to_next_ = worker_->open(*this, {.probe = true});
  std::unique_ptr<Connection> from_previous_ = worker_->open(*this, {.probe = true});
};

constexpr size_t most_ports = 8;

struct HostPorts {
  std::array<uint32_t, most_ports> speeds;  // 0 after the last
  size_t count() const { return most_ports - std::ranges::count(speeds, 0); }
};

// Bit `theirs` of entry `ours`: that port has read from that one of the next host.
using Reach = std::array<uint8_t, most_ports>;

// All at once, since a pair that does not meet takes seconds to find that out.
template <class Step>
void try_each(std::map<std::pair<size_t, size_t>, std::unique_ptr<Probe>>& probes, Step step) {
  std::vector<std::future<void>> attempts;
  for (auto& [pair, probe] : probes) {
    attempts.push_back(
        std::async(std::launch::async, step, pair.first, pair.second, std::ref(*probe)));
  }
}

// `names` is empty unless this PE is the member of the ring at `place`.
Reach try_pairs(Bootstrap& bootstrap, Settings settings, std::span<const std::string> names,
                size_t members, size_t place, size_t width) {
  settings.peer_timeout = std::min(settings.peer_timeout, 4U);
  settings.rails = 1;
  Counters unused(false);
  std::vector<std::unique_ptr<Transport>> transports;
  // By our port and theirs.
  std::map<std::pair<size_t, size_t>, std::unique_ptr<Probe>> probes;
  for (size_t ours = 0; ours < names.size(); ++ours) {
    FirstError().attempt([&] {
      transports.push_back(open_verbs_transport(settings, unused, {{{names[ours]}}}));
      for (size_t theirs = 0; theirs < width; ++theirs) {
        probes.emplace(std::pair(ours, theirs), std::make_unique<Probe>(*transports.back()));
      }
    });
  }
  // Of the two hosts beside ours, by their port and ours.
  std::map<std::pair<size_t, size_t>, Ends> previous;
  std::map<std::pair<size_t, size_t>, Ends> next;
  for (size_t one = 0; one < width; ++one) {
    std::array<Ends, most_ports> own{};
    for (const auto& [pair, probe] : probes) {
      if (pair.first == one) own[pair.second] = probe->ends();
    }
    const auto all = exchange(bootstrap, members, place, own);
    for (size_t other = 0; other < width && place < members; ++other) {
      previous[{one, other}] = all[(place + members - 1) % members][other];
      next[{one, other}] = all[(place + 1) % members][other];
    }
  }
  try_each(probes, [&](size_t ours, size_t theirs, Probe& probe) {
    probe.accept(previous.at({theirs, ours}));
  });
  together(bootstrap, [] {});
  std::array<std::atomic<uint8_t>, most_ports> reached{};
  try_each(probes, [&](size_t ours, size_t theirs, Probe& probe) {
    probe.read_from(next.at({theirs, ours}), std::chrono::seconds(settings.peer_timeout));
    reached[ours] |= 1U << theirs;
  });
  together(bootstrap, [] {});
  Reach reach{};
  std::ranges::copy(reached, reach.begin());
  return reach;
}

// For each host of the ring, a mask of its ports.
using Fabric = std::vector<uint8_t>;

// Those that all hosts are on, the fastest first.
std::vector<Fabric> find_fabrics(const std::vector<HostPorts>& hosts,
                                 const std::vector<Reach>& reach) {
  std::vector<size_t> parents(hosts.size() * most_ports);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](size_t port) {
    while (parents[port] != port) port = parents[port] = parents[parents[port]];
    return port;
  };
  for (size_t port = 0; port < parents.size(); ++port) {
    const size_t host = port / most_ports;
    for (size_t theirs = 0; theirs < most_ports; ++theirs) {
      if ((reach[host][port % most_ports] >> theirs & 1) == 0) continue;
      parents[root_of(port)] = root_of((host + 1) % hosts.size() * most_ports + theirs);
    }
  }
  std::vector<std::pair<uint64_t, Fabric>> found;
  for (size_t first = 0; first < hosts.front().count(); ++first) {
    auto& [speed, fabric] = found.emplace_back(0, Fabric(hosts.size()));
    for (size_t port = 0; port < parents.size(); ++port) {
      if (root_of(port) != root_of(first)) continue;
      fabric[port / most_ports] |= 1U << port % most_ports;
      speed += hosts[port / most_ports].speeds[port % most_ports];
    }
    const bool is_new = static_cast<size_t>(std::countr_zero(fabric.front())) == first;
    if (!is_new || std::ranges::count(fabric, 0) != 0) found.pop_back();
  }
  std::ranges::stable_sort(found, std::greater{}, [](const auto& one) { return one.first; });
  std::vector<Fabric> fabrics;
  fabrics.reserve(found.size());
  for (auto& [speed, fabric] : found) fabrics.push_back(std::move(fabric));
  return fabrics;
}

}  // namespace

void probe_connectivity(Bootstrap& bootstrap, const HostMap& host_map, Transport* transport,
                        std::span<const int> ring, Clock::duration timeout) {
  const auto place = static_cast<size_t>(std::ranges::find(ring, host_map.pe()) - ring.begin());
  const bool member = place < ring.size();
  const int next = member ? ring[(place + 1) % ring.size()] : 0;
  const int previous = member ? ring[(place + ring.size() - 1) % ring.size()] : 0;
  const auto step = [&](int other, const auto& work) {
    together(bootstrap, [&] {
      try {
        if (member) work();
      } catch (const Error& error) {
        fail("this host's NIC does not reach ", host_map.name_of(other), ": ", error.what(),
             "; check the link and the GIDs with transom-info");
      }
    });
  };
  std::unique_ptr<Probe> probe;
  step(next, [&] { probe = std::make_unique<Probe>(*transport); });
  const auto all = exchange(bootstrap, ring.size(), place, member ? probe->ends() : Ends{});
  step(previous, [&] { probe->accept(all[(place + ring.size() - 1) % ring.size()]); });
  step(next, [&] { probe->read_from(all[(place + 1) % ring.size()], timeout); });
}

PortChoice choose_ports(Bootstrap& bootstrap, const HostMap& host_map, const Settings& settings) {
  std::vector<std::string> names;
  HostPorts own{};
  // Several names in the setting are the user's own choice.
  if (settings.transports.verbs && settings.verbs_devices.wanted.size() <= 1) {
    FirstError().attempt([&] {
      for (const UsablePort& port : usable_ports(settings)) {
        if (names.size() == most_ports) break;
        own.speeds[names.size()] = std::max(port.speed, 1U);
        names.push_back(port.name);
      }
    });
  }
  const bool leads = host_map.pe() == host_map.first_pe_on_this_host();
  std::vector<HostPorts> hosts =
      exchange(bootstrap, host_map.hosts(), leads ? host_map.host() : SIZE_MAX, own);
  const bool takes_part = hosts[host_map.host()].count() > 0;
  const auto has_none = [](const HostPorts& host) { return host.count() == 0; };
  const size_t place =
      host_map.host() - std::ranges::count_if(std::span(hosts).first(host_map.host()), has_none);
  const bool is_like_leader = takes_part && hosts[host_map.host()].speeds == own.speeds;
  std::erase_if(hosts, has_none);
  if (hosts.size() < 2) return {};
  const size_t width = std::ranges::max(hosts, {}, &HostPorts::count).count();
  if (width < 2) return {};

  const bool tries = leads && takes_part;
  const Reach reach =
      try_pairs(bootstrap, settings, std::span(names).first(tries ? names.size() : 0), hosts.size(),
                tries ? place : SIZE_MAX, width);
  const std::vector<Fabric> fabrics =
      find_fabrics(hosts, exchange(bootstrap, hosts.size(), tries ? place : SIZE_MAX, reach));
  // A PE that has been given other ports than its host's first keeps to those.
  if (!is_like_leader) return {};
  // Jobs that share a host must not all begin with its first port.
  const auto launched = bootstrap.from_communicator() ? launched_on_host_as() : std::nullopt;
  const int turn = launched ? launched->rank : host_map.local_rank_of(host_map.pe());
  PortChoice choice{.turn = static_cast<unsigned>(turn)};
  for (const Fabric& fabric : fabrics) {
    std::vector<std::string> on_fabric;
    for (size_t port = 0; port < names.size(); ++port) {
      if ((fabric[place] >> port & 1) != 0) on_fabric.push_back(names[port]);
    }
    const int rails = std::popcount(
        std::ranges::min(fabric, {}, [](uint8_t mask) { return std::popcount(mask); }));
    choice.by_rail.insert(choice.by_rail.end(), rails, on_fabric);
  }
  return choice;
}

}  // namespace transom
