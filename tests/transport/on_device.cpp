// Verbs on a real device, or on Soft-RoCE.
#include <infiniband/verbs.h>
#include <sys/resource.h>

#include "transport/platform.h"

namespace transom::test::platform {
namespace {

using namespace with;

constexpr uid_t nobody = 65534;
constexpr uint32_t soft_roce_vendor = 0xffffff;

struct Survey {
  std::vector<std::string> active;
  bool on_demand = true;
  bool windows = true;
  bool software = false;
};

void examine(ibv_device* device, Survey& survey) {
  const Owned<ibv_context, ibv_close_device> context(ibv_open_device(device));
  ibv_port_attr port{};
  ibv_device_attr_ex attributes{};
  if (!context || ibv_query_port(context.get(), 1, &port) != 0 || port.state != IBV_PORT_ACTIVE ||
      ibv_query_device_ex(context.get(), nullptr, &attributes) != 0) {
    return;
  }
  constexpr uint32_t needed =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
  survey.active.emplace_back(ibv_get_device_name(device));
  survey.on_demand &= (attributes.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed;
  survey.software |= attributes.orig_attr.vendor_id == soft_roce_vendor;
  survey.windows &= (attributes.orig_attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B) != 0;
}

const Survey& devices() {
  static const Survey survey = [] {
    Survey found;
    int count = 0;
    const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
    for (int i = 0; i < count; ++i) examine(list.get()[i], found);
    return found;
  }();
  return survey;
}

// As many rails as there are, up to two.
Variant all_rails() { return rails(devices().active.size() > 1 ? 2 : 1); }

}  // namespace

std::string enter() {
  return devices().active.empty() ? "this host has no active RDMA device" : "";
}

// The kernel frees a device's objects with its descriptor, and every test counts those.
void reset() {}
void expect_clean() {}

std::vector<std::string> device_names() { return devices().active; }

// Fewer than on the double, since the lab's guest is slow.
std::vector<Variant> rendezvous_variants() {
  return {verbs() + staged() + pull() + all_rails(), verbs() + staged() + push() + all_rails(),
          verbs() + odd_pes_staged() + pull() + registration_leases() + depth(2),
          verbs() + odd_pes_staged() + push() + registration_leases() + depth(1)};
}

std::vector<Variant> contract_variants() {
  std::vector<Variant> all = rendezvous_variants();
  all.insert(all.end(), {verbs() + nic_atomics() + pinned() + all_rails(),
                         verbs() + on_demand() + depth(1), verbs() + staged() + copy() + depth(1)});
  return all;
}

std::vector<Variant> lease_variants() {
  if (!devices().windows) return {registration_leases()};
  return {windows(), registration_leases()};
}

Paging paging() {
  if (!devices().on_demand) return Paging::absent;
  return devices().software ? Paging::doubtful : Paging::present;
}

bool checks_range_of_windows() { return !devices().software; }

void limit_locked_memory(size_t limit) {
  const rlimit memlock{limit, limit};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &memlock), 0);
  if (geteuid() == 0) {
    ASSERT_EQ(setuid(nobody), 0);
  }
}

}  // namespace transom::test::platform
