// Puts the parts of the verbs transport together.
#include <algorithm>
#include <functional>
#include <mutex>

#include "base/error.h"
#include "transport/verbs/lease.h"
#include "transport/verbs/message_worker.h"
#include "transport/verbs/probe.h"
#include "transport/verbs/rdma_connection.h"
#include "transport/verbs/verbs_region.h"

namespace transom {
namespace verbs {
namespace {

Rails open_rails(const Settings& settings, Counters& counters, const PortChoice& choice) {
  std::vector<Port> ports = rank_ports(settings);
  if (!choice.by_rail.empty()) ports = take_turn(std::move(ports), choice);
  Rails rails;
  std::string problems;
  for (Port& port : ports) {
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

class VerbsTransport final : public Transport {
 public:
  VerbsTransport(Settings settings, Counters& counters, const PortChoice& choice)
      : settings_(std::move(settings)), rails_(open_rails(settings_, counters, choice)) {
    const Rail& first = rails_.front();
    capabilities_ = {.network = first.port().network(),
                     .rails = static_cast<uint8_t>(rails_.size()),
                     .atomics = first.port().has_atomics(),
                     .max_connections = static_cast<unsigned>(first.limits().max_qp),
                     .windows = settings_.leases != LeaseKind::registration &&
                                std::ranges::all_of(rails_, &Rail::has_windows),
                     .pins_private_pages = first.can_pin_private_pages(),
                     .smallest_striped = 2 * smallest_stripe,
                     .first_port = first.port().facts()};
    for (const Rail& rail : rails_) {
      capabilities_.description += rail.describe(settings_.info || settings_.debug) + "\n";
    }
  }

  std::unique_ptr<Worker> open_worker(const WorkerOptions& options) override {
    if (options.poller == nullptr)
      return std::make_unique<RdmaWorker>(rails_, monitor_, driver_, options);
    return std::make_unique<MessageWorker>(rails_, options, monitor_, driver_);
  }

  std::shared_ptr<const MemoryRegion> register_memory(std::span<std::byte> range, Access access,
                                                      Paging paging,
                                                      const Descriptor* dma_buf) override {
    // What transfers that are over had pinned must not count against the memlock limit.
    if (locks_held == 0) driver_.drain();
    if (dma_buf != nullptr) return make_region(driver_, rails_, range, access, *dma_buf);
    if (paging == Paging::on_demand && !pages_on_demand()) return nullptr;
    return make_region(driver_, rails_, range, access, paging);
  }

  std::unique_ptr<Lease> make_lease() override {
    return std::make_unique<VerbsLease>(rails_, driver_);
  }
  DriverThread* driver_thread() override { return &driver_; }

 private:
  // Few jobs ask, so only they pay for the probe.
  bool pages_on_demand() {
    std::call_once(paging_probed_,
                   [this] { pages_on_demand_ = std::ranges::all_of(rails_, probe_paging); });
    return pages_on_demand_;
  }

  Settings settings_;
  Rails rails_;
  DriverThread driver_{"transom-verbs"};
  QueueMonitor monitor_{driver_};
  std::once_flag paging_probed_;
  bool pages_on_demand_ = false;
};

}  // namespace
}  // namespace verbs

std::unique_ptr<Transport> open_verbs_transport(const Settings& settings, Counters& counters,
                                                const PortChoice& choice) {
  return std::make_unique<verbs::VerbsTransport>(settings, counters, choice);
}

std::vector<UsablePort> usable_ports(const Settings& settings) {
  std::vector<UsablePort> usable;
  for (const verbs::Port& port : verbs::rank_ports(settings)) {
    usable.push_back({port.name(), port.speed()});
  }
  std::ranges::sort(usable, {}, &UsablePort::name);
  return usable;
}

bool has_rdma_device() {
  int count = 0;
  const Owned<ibv_device*, ibv_free_device_list> devices(ibv_get_device_list(&count));
  return (devices && count > 0) || verbs::has_slingshot();
}

std::string describe_devices(const Settings& settings) {
  std::string text;
  Counters unused(false);
  for (const verbs::Port& port : verbs::survey_ports(settings)) {
    try {
      if (!port.problem.empty()) fail(port.problem);
      text += verbs::Rail(port, settings, unused).describe(true) + "\n";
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
