#include "profile/recorders.h"

#include <algorithm>
#include <map>

namespace transom {
namespace {

int64_t in_nanoseconds(Clock::duration time) { return std::chrono::nanoseconds(time).count(); }

// Adds the sites and events of one thread after another.
class SiteAdder {
 public:
  explicit SiteAdder(PeProfile& profile) : profile_(profile) {}

  void add(const Recorder& recorder, uint32_t thread) {
    const std::vector<Recorder::Event> events = recorder.events();
    const std::vector<const Recorder::Site*> sites = recorder.sites();
    double estimate = 0;
    for (const Recorder::Site* site : sites) estimate += seconds_of(*site);
    // Samples can add up to more than the run took.
    const double scale = estimate > profile_.seconds ? profile_.seconds / estimate : 1;
    std::map<const Recorder::Site*, uint32_t> indices;
    for (const Recorder::Site* site : sites) {
      indices[site] = index_.add(
          profile_.sites, {site->call, lines_.find(site->code), site->kind, site->count.get(),
                           site->bytes.get(), seconds_of(*site) * scale});
    }
    for (const Recorder::Event& event : events) {
      profile_.events.push_back({indices.at(event.site), thread,
                                 in_nanoseconds(event.start.time_since_epoch()),
                                 in_nanoseconds(event.length)});
    }
  }

 private:
  static double seconds_of(const Recorder::Site& site) {
    return static_cast<double>(site.nanoseconds.get()) / 1e9;
  }

  PeProfile& profile_;
  SourceLines lines_;
  SiteIndex index_;
};

void add_traffic(const Recorder& recorder, const HostMap& host_map,
                 const Recorders::RouteName& route_to, PeProfile& profile) {
  const TrafficIndex index(host_map);
  profile.sent.resize(index.size());
  profile.fetched.resize(index.size());
  const std::vector<uint64_t> in_collectives = recorder.sent_in_collectives();
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    const Recorder::PeerTraffic& peer = recorder.peers()[static_cast<size_t>(pe)];
    const size_t column = index.of(pe);
    if (pe != host_map.pe()) profile.sent[column] += in_collectives[static_cast<size_t>(pe)];
    if (peer.calls.get() == 0) continue;
    profile.sent[column] += peer.sent.get();
    profile.fetched[column] += peer.fetched.get();
    add_route(profile.routes,
              {std::string(route_to(pe)), peer.calls.get(), peer.sent.get() + peer.fetched.get()});
  }
  profile.sizes.resize(recorder.sizes().size());
  for (size_t i = 0; i < profile.sizes.size(); ++i) profile.sizes[i] += recorder.sizes()[i].get();
}

}  // namespace

Recorders::Recorders(int pes, bool traces) { reset(pes, traces); }

void Recorders::reset(int pes, bool traces) {
  const std::lock_guard lock(mutex_);
  pes_ = pes;
  trace_room_.short_calls = trace_room_.long_calls =
      traces ? std::max<int64_t>(most_events / pes / 2, 2) : 0;
  recorded_ = {};
  for (Recorder& recorder : all_) recorder.reset(pes);
}

Recorder& Recorders::take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(all_.size() + 1);  // so that give_back() cannot fail
    return all_.emplace_back(pes_, trace_room_);
  }
  Recorder& recorder = *idle_.back();
  idle_.pop_back();
  return recorder;
}

void Recorders::give_back(Recorder& recorder) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(&recorder);
}

void Recorders::resume() {
  const std::lock_guard lock(mutex_);
  if (!resumed_) resumed_ = Clock::now();
}

void Recorders::pause() {
  const std::lock_guard lock(mutex_);
  if (resumed_) recorded_ += Clock::now() - *resumed_;
  resumed_.reset();
}

PeProfile Recorders::sum(const HostMap& host_map, const RouteName& route_to) {
  const std::lock_guard lock(mutex_);
  PeProfile profile;
  profile.seconds = std::chrono::duration<double>(recorded_).count();
  profile.threads = static_cast<uint32_t>(std::max<size_t>(all_.size(), 1));
  SiteAdder sites(profile);
  for (uint32_t thread = 0; thread < all_.size(); ++thread) {
    sites.add(all_[thread], thread);
    add_traffic(all_[thread], host_map, route_to, profile);
  }
  return profile;
}

}  // namespace transom
