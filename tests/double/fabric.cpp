// The fabric's lifetime, its thread, and the calls by which tests steer it.
#include "double/fabric.h"

#include <arpa/inet.h>
#include <net/if.h>

#include <atomic>
#include <memory>
#include <tuple>
#include <utility>

namespace verbs_double {
namespace {

constexpr auto tick = std::chrono::microseconds(50);

struct Shared {
  std::mutex mutex;
  std::unique_ptr<Fabric> fabric = std::make_unique<Fabric>(Machine{});
  std::condition_variable posted;
  std::thread nic;
  uint64_t epoch = 0;  // a thread ends when this has moved on
};

// Never destroyed: a program may exit with a device open.
Shared& shared() {
  static auto* const instance = new Shared;
  return *instance;
}

void run_nic(uint64_t epoch) {
  Shared& state = shared();
  std::unique_lock lock(state.mutex);
  while (state.epoch == epoch) {
    if (!advance(*state.fabric)) state.posted.wait(lock);
    // Even new work waits a tick, so that its source is read well after the post has returned.
    lock.unlock();
    std::this_thread::sleep_for(tick);
    lock.lock();
  }
}

std::vector<ibv_gid_entry> gid_table(Link link, uint16_t lid) {
  std::vector<ibv_gid_entry> table;
  const auto add = [&](const std::string& address, ibv_gid_type type) {
    ibv_gid_entry entry{};
    inet_pton(AF_INET6, address.c_str(), entry.gid.raw);
    entry.gid_index = static_cast<uint32_t>(table.size());
    entry.port_num = 1;
    entry.gid_type = type;
    entry.ndev_ifindex = type == IBV_GID_TYPE_IB ? 0 : if_nametoindex("lo");
    table.push_back(entry);
  };
  const std::string link_local = "fe80::d0:" + std::to_string(lid);
  if (link == Link::infiniband) {
    add(link_local, IBV_GID_TYPE_IB);
    return table;
  }
  add(link_local, IBV_GID_TYPE_ROCE_V1);
  add(link_local, IBV_GID_TYPE_ROCE_V2);
  add("::ffff:203.0.113.9", IBV_GID_TYPE_ROCE_V2);  // another container's
  add("::ffff:127.0.0.1", IBV_GID_TYPE_ROCE_V1);
  add("::ffff:127.0.0.1", IBV_GID_TYPE_ROCE_V2);
  return table;
}

std::pair<ibv_node_type, ibv_transport_type> types_of(Link link) {
  if (link == Link::iwarp) return {IBV_NODE_RNIC, IBV_TRANSPORT_IWARP};
  if (link == Link::unspecified) return {IBV_NODE_UNSPECIFIED, IBV_TRANSPORT_UNSPECIFIED};
  return {IBV_NODE_CA, IBV_TRANSPORT_IB};
}

}  // namespace

Fabric::Fabric(const Machine& description) : machine(description), random(description.seed) {
  for (const Profile& profile : machine.devices) {
    Device& device = devices.emplace_back();
    device.fabric = this;
    device.profile = profile;
    device.lid = static_cast<uint16_t>(10 + devices.size());
    device.gids = gid_table(profile.link, device.lid);
    std::tie(device.node_type, device.transport_type) = types_of(profile.link);
    profile.name.copy(device.name, sizeof device.name - 1);
  }
}

static std::atomic<bool (*)()> is_unfit_for_slow_calls;

void forbid_slow_calls(bool (*is_unfit)()) { is_unfit_for_slow_calls = is_unfit; }

bool Fabric::fails(Call call) {
  const auto is_unfit = is_unfit_for_slow_calls.load();
  if (call >= Call::alloc_pd && call <= Call::modify_qp && is_unfit != nullptr && is_unfit()) {
    violations.push_back(std::string(name_of(call)) + " may block, and its caller must not");
  }
  const auto kind = static_cast<size_t>(call);
  if (++counts.at(kind) != failing.at(kind)) return false;
  failed = true;
  return true;
}

int Fabric::violation(const std::string& text, int error) {
  violations.push_back(text);
  errno = error;
  return error;
}

std::optional<size_t> Fabric::lock_memory(size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t charge = (bytes + page - 1) / page * page;
  if (charge > machine.memlock - locked) {
    errno = ENOMEM;
    return std::nullopt;
  }
  locked += charge;
  return charge;
}

Locked::Locked() : lock_(shared().mutex), fabric_(shared().fabric.get()) {}

void start_nic() {
  if (!shared().nic.joinable()) shared().nic = std::thread(run_nic, shared().epoch);
}

void wake_nic() { shared().posted.notify_all(); }

void stop_nic(Locked& locked) {
  std::thread nic = std::move(shared().nic);
  if (!nic.joinable()) return;
  ++shared().epoch;
  wake_nic();
  locked.lock().unlock();
  nic.join();
  locked.lock().lock();
}

void install(const Machine& machine) {
  Locked locked;
  stop_nic(locked);
  shared().fabric = std::make_unique<Fabric>(machine);
}

std::vector<std::string> take_violations() { return std::exchange(Locked()->violations, {}); }

std::vector<std::string> live_objects() {
  const Locked fabric;
  std::vector<std::string> names;
  const auto list = [&](size_t live, const char* name) { names.insert(names.end(), live, name); };
  list(fabric->device_lists, "device_list");
  list(fabric->contexts.size(), "context");
  list(fabric->domains.size(), "pd");
  list(fabric->regions.size(), "mr");
  list(fabric->windows.size(), "mw");
  list(fabric->channels.size(), "comp_channel");
  list(fabric->completion_queues.size(), "cq");
  list(fabric->shared_queues.size(), "srq");
  list(fabric->queue_pairs.size(), "qp");
  return names;
}

size_t remote_keys() {
  const Locked fabric;
  return fabric->windows.count_if([](const Window& window) { return window.binding.has_value(); }) +
         fabric->regions.count_if(
             [](const Region& region) { return (region.access & remote_rights) != 0; });
}

size_t locked_bytes() { return Locked()->locked; }

uint64_t bytes_carried(const std::string& device) {
  const Locked fabric;
  const auto named = [&](const Device& each) { return each.profile.name == device; };
  return std::find_if(fabric->devices.begin(), fabric->devices.end(), named)->bytes_carried;
}

uint64_t refused_messages() { return Locked()->refused_messages; }

uint64_t count(Call call) { return Locked()->counts.at(static_cast<size_t>(call)); }

void fail(Call call, uint64_t nth) {
  const Locked fabric;
  const auto kind = static_cast<size_t>(call);
  fabric->failing.at(kind) = fabric->counts.at(kind) + nth;
  fabric->failed = false;
}

bool has_failed() { return Locked()->failed; }

void stall(uint64_t nth) {
  const Locked fabric;
  fabric->stalled_from = fabric->counts[static_cast<size_t>(Call::work_request)] + nth;
}

bool has_stalled() {
  const Locked fabric;
  return fabric->counts[static_cast<size_t>(Call::work_request)] >= fabric->stalled_from;
}

void resume() { Locked()->stalled_from = std::numeric_limits<uint64_t>::max(); }

void lose_packets_for(std::chrono::nanoseconds outage) {
  const Locked fabric;
  fabric->next_outage = outage / fabric->machine.speedup;
}

void cut_uplink(const std::string& name) {
  const Locked fabric;
  for (Device& device : fabric->devices) {
    if (device.profile.name == name) device.profile.network = -1;
  }
}

void break_devices() {
  const Locked fabric;
  for (Context& context : fabric->contexts) context.events.push({{}, IBV_EVENT_DEVICE_FATAL});
  for (auto& [number, queue_pair] : fabric->queue_pairs) fail_queue_pair(queue_pair);
}

}  // namespace verbs_double
