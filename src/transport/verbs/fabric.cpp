// Puts the parts of the verbs transport together.
#include <algorithm>
#include <map>
#include <mutex>

#include "transport/verbs/lane.h"
#include "transport/verbs/lease.h"
#include "transport/verbs/probe.h"

namespace transom {
namespace verbs {
namespace {

Rails open_rails(const Settings& settings, Counters& counters) {
  Rails rails;
  std::string problems;
  for (Port& port : rank_ports(settings)) {
    if (rails.size() == settings.rails) break;
    try {
      rails.emplace_back(std::move(port), settings, counters);
      if (settings.leases == LeaseKind::window && !rails.back().has_windows()) {
        const std::string name = rails.back().port().name();
        rails.pop_back();
        fail(name, " cannot bind type 2B memory windows; unset TRANSOM_LEASES");
      }
    } catch (const Error& error) {
      add_item(problems, ". ", error.what());
    }
  }
  if (rails.empty()) fail(problems);
  return rails;
}

class VerbsFabric final : public Fabric {
 public:
  VerbsFabric(Settings settings, Counters& counters, Poller& poller)
      : settings_(std::move(settings)),
        rails_(open_rails(settings_, counters)),
        switchboard_(rails_, poller) {}

  Abilities abilities() const override {
    const Port& first = rails_.front().port();
    return {first.network(), static_cast<uint8_t>(rails_.size()), first.has_atomics()};
  }

  bool pages_on_demand() const override {
    // Few jobs ask, so only they pay for the probe.
    std::call_once(paging_probed_, [this] {
      pages_on_demand_ = std::all_of(rails_.begin(), rails_.end(), probe_paging);
    });
    return pages_on_demand_;
  }

  bool can_pin_private_pages() const override { return rails_.front().can_pin_private_pages(); }

  bool lends_by_window() const override {
    return settings_.leases != LeaseKind::registration &&
           std::all_of(rails_.begin(), rails_.end(), std::mem_fn(&Rail::has_windows));
  }

  std::string describe() const override {
    std::string text;
    for (const Rail& rail : rails_) text += rail.describe() + "\n";
    return text;
  }

  PortFacts first_port() const override { return rails_.front().port().facts(); }

  std::shared_ptr<const Region> register_memory(std::span<std::byte> range, Access access,
                                                Paging paging) override {
    return std::make_shared<VerbsRegion>(rails_, range, access, paging);
  }

  std::shared_ptr<const Region> register_gpu_memory(std::span<std::byte> range, Access access,
                                                    const Descriptor& dma_buf) override {
    return std::make_shared<VerbsRegion>(rails_, range, access, dma_buf);
  }

  std::unique_ptr<Lane> open_lane(const Registry& registry, Progress& progress,
                                  size_t bounce_size) override {
    return std::make_unique<VerbsLane>(rails_, registry, progress, queue_watch_, bounce_size);
  }

  Endpoints accept(int pe, const Endpoints& peer) override {
    if (peer.rails > rails_.size()) fail("it asks for ", peer.rails, " rails");
    Endpoints ours{.rails = peer.rails};
    for (unsigned rail = 0; rail < peer.rails; ++rail) {
      // It posts nothing, so it takes no entry of this completion queue.
      QueuePair pair(rails_[rail], switchboard_.completions(rail), 1);
      pair.connect(peer.on[rail]);
      ours.on[rail] = pair.endpoint();
      passive_ends_.emplace(pe, std::move(pair));
    }
    return ours;
  }

  void cut_circuits_from(int pe) noexcept override { passive_ends_.erase(pe); }

  std::unique_ptr<Conduit> open_conduit(unsigned rails) override {
    return std::make_unique<VerbsConduit>(switchboard_, rails);
  }

  std::unique_ptr<Lease> make_lease() override { return std::make_unique<VerbsLease>(rails_); }
  std::unique_ptr<Sounding> open_sounding() override { return make_sounding(rails_.front()); }
  bool poll() override { return switchboard_.poll(); }
  std::vector<CircuitFailure> find_failed_circuits() override { return queue_watch_.look(); }
  void arm() override { switchboard_.arm(); }

 private:
  Settings settings_;
  Rails rails_;
  Switchboard switchboard_;
  QueueWatch queue_watch_;
  std::multimap<int, QueuePair> passive_ends_;
  mutable std::once_flag paging_probed_;
  mutable bool pages_on_demand_ = false;
};

}  // namespace
}  // namespace verbs

std::unique_ptr<Fabric> open_fabric(const Settings& settings, Counters& counters, Poller& poller) {
  return std::make_unique<verbs::VerbsFabric>(settings, counters, poller);
}

bool has_rdma_device() {
  int count = 0;
  const Owned<ibv_device*, ibv_free_device_list> devices(ibv_get_device_list(&count));
  return devices && count > 0;
}

std::string describe_devices(const Settings& settings) {
  std::string text;
  Counters unused(false);
  for (const verbs::Port& port : verbs::survey_ports(settings)) {
    try {
      if (!port.problem.empty()) fail(port.problem);
      text += verbs::Rail(port, settings, unused).describe() + "\n";
    } catch (const Error& error) {
      text += concat(port.name(), ": unusable: ", error.what(), "\n");
    }
  }
  if (text.empty()) return "this host has no RDMA device\n";
  if (!verbs::kernel_copies_at_fork()) {
    text +=
        "this kernel does not copy pinned pages at fork, so a program that forks has its private "
        "memory copied, which is slower\n";
  }
  return text;
}

}  // namespace transom
