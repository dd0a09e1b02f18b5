// Verbs on the strict double.
#include <sys/resource.h>

#include "double/profiles.h"
#include "progress/driver_thread.h"
#include "transport/machines.h"
#include "transport/platform.h"

namespace transom::test {

using verbs_double::Machine;

Variant with::quick_retries() {
  return {"quick", [](Settings& settings, int /*pe*/) { settings.verbs_retry_time = 0.001; }};
}

namespace on {

Variant machine(const std::string& name, const Machine& machine) {
  return {name, {}, [machine] { verbs_double::install(machine); }};
}

Machine two_rails() {
  return {.devices = {{.name = "double0", .on_demand = verbs_double::all_on_demand},
                      {.name = "double1", .network = 1, .on_demand = verbs_double::all_on_demand}}};
}

Variant both_rails() {
  Variant variant = machine("rails2", two_rails());
  variant.configure = [](Settings& settings, int /*pe*/) {
    settings.rails = 2;
    settings.verbs_devices.wanted = {"double0", "double1"};
  };
  return variant;
}

Variant infiniband() {
  return machine("connectx_infiniband", {.devices = {verbs_double::connectx_infiniband()},
                                         .fork_status = IBV_FORK_DISABLED});
}

Variant connectx_roce() {
  return machine("connectx_roce", {.devices = {verbs_double::connectx_roce()}});
}

Variant omni_path() { return machine("omni_path", {.devices = {verbs_double::omni_path()}}); }
Variant broadcom() { return machine("broadcom", {.devices = {verbs_double::broadcom()}}); }
Variant e810() { return machine("e810", {.devices = {verbs_double::intel_e810()}}); }
Variant hisilicon() { return machine("hisilicon", {.devices = {verbs_double::hisilicon()}}); }

Variant small_limits() {
  return machine("small_limits", {.devices = {{.mtu = IBV_MTU_256,
                                               .max_queue_depth = 64,
                                               .max_gather = 1,
                                               .max_inline = 0,
                                               .max_message = 16 * KiB,
                                               .max_reads = 1,
                                               .max_window = 16 * KiB}}});
}

Variant relaxed() {
  verbs_double::Profile profile = verbs_double::connectx_roce();
  profile.relaxed_ordering = true;
  return machine("connectx_relaxed", {.devices = {profile}});
}

Variant soft_roce() { return machine("soft_roce", {.devices = {{.vendor = 0xffffff}}}); }

Variant unbindable_windows() {
  return machine("unbindable", {.devices = {{.windows = verbs_double::Windows::unbindable}}});
}

Variant unequal_devices() {
  Variant variant =
      machine("unequal", {.devices = {{.name = "large", .mtu = IBV_MTU_4096, .max_reads = 128},
                                      {.name = "small",
                                       .mtu = IBV_MTU_512,
                                       .max_inline = 28,
                                       .max_message = 16 * KiB,
                                       .max_reads = 2,
                                       .windows = verbs_double::Windows::none}}});
  variant.configure = [](Settings& settings, int pe) {
    settings.verbs_devices.wanted = {pe % 2 == 0 ? "large" : "small"};
  };
  return variant;
}

}  // namespace on

namespace platform {

using namespace with;

std::string enter() {
  enter_private_network();
  return {};
}

void reset() {
  verbs_double::forbid_slow_calls([] { return locks_held != 0; });
  verbs_double::install({.devices = {{.on_demand = verbs_double::all_on_demand}}});
}

void expect_clean() {
  EXPECT_EQ(verbs_double::take_violations(), std::vector<std::string>{});
  EXPECT_EQ(verbs_double::refused_messages(), 0U);
  EXPECT_EQ(verbs_double::live_objects(), std::vector<std::string>{});
}

std::vector<std::string> device_names() { return {}; }

Transports between_hosts() { return {true, true, false, true}; }

std::vector<Variant> rendezvous_variants() {
  std::vector<Variant> all;
  for (const Variant& scheme : {pull(), push()}) {
    const Variant base = verbs() + staged() + scheme;
    all.insert(all.end(), {base + windows(), base + registration_leases(), base + on::both_rails(),
                           base + depth(1) + tiny_pool(), base + on::small_limits(),
                           verbs() + nic_atomics() + odd_pes_staged() + scheme + on::infiniband()});
  }
  return all;
}

std::vector<Variant> contract_variants() {
  std::vector<Variant> all = rendezvous_variants();
  const Variant nic = verbs() + nic_atomics();
  all.insert(all.end(), {verbs() + pinned() + on::omni_path(),
                         nic + default_sizes() + on::infiniband(),
                         verbs() + on_demand() + on::connectx_roce(),
                         nic + on::relaxed(),
                         nic + on::soft_roce(),
                         nic + depth(1),
                         verbs() + depth(2) + on::hisilicon(),
                         nic + on::both_rails(),
                         nic + on::small_limits(),
                         verbs() + on::e810(),
                         verbs() + staged() + default_sizes() + on::e810(),
                         nic + default_sizes() + on::broadcom(),
                         verbs() + on::unequal_devices(),
                         verbs() + staged() + on::unequal_devices(),
                         verbs() + staged() + default_sizes(),
                         verbs() + staged() + depth(2),
                         verbs() + staged() + copy(),
                         verbs() + staged() + copy() + depth(1) + tiny_pool(),
                         verbs() + staged() + on::broadcom(),
                         verbs() + staged() + on::unbindable_windows()});
  return all;
}

std::vector<Variant> lease_variants() {
  return {windows(), registration_leases(), on::infiniband(), on::broadcom(),
          on::unbindable_windows()};
}

Paging paging() { return Paging::present; }
bool checks_range_of_windows() { return true; }

// The double keeps its own account, since root is exempt from the kernel's.
void limit_locked_memory(size_t limit) {
  rlimit memlock{};
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  memlock.rlim_cur = std::min<rlim_t>(limit, memlock.rlim_max);
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &memlock), 0);
  verbs_double::install({.memlock = limit});
}

}  // namespace platform
}  // namespace transom::test
