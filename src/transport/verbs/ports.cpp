#include "transport/verbs/ports.h"

#include <endian.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/setting_values.h"
#include "base/words.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "transport/socket/interfaces.h"

namespace transom::verbs {
namespace {

IpAddress address_of(const ibv_gid_entry& entry) { return load_unaligned<IpAddress>(&entry.gid); }

// Containers that share a NIC see each other's GIDs, and can use only their own.
bool is_ours(const ibv_gid_entry& entry, const std::vector<Interface>& interfaces) {
  return std::any_of(interfaces.begin(), interfaces.end(),
                     [&](const Interface& one) { return one.address == address_of(entry); });
}

// The call that reads a whole device's table fails where that has more than 2,047 entries.
std::vector<ibv_gid_entry> gids_of(const Port& port) {
  std::vector<ibv_gid_entry> table;
  for (int index = 0; index < port.attributes.gid_tbl_len; ++index) {
    ibv_gid_entry entry{};
    const int error = ibv_query_gid_ex(port.context.get(), port.number, index, &entry, 0);
    if (error == 0) table.push_back(entry);
    if (error != 0 && error != ENODATA) fail("cannot read its GID table: ", Errno{error});
  }
  return table;
}

// Two limited members of a partition cannot talk to each other.
void choose_partition(Port& port, const Settings& settings) {
  constexpr uint16_t full_member = 0x8000;
  std::optional<uint16_t> limited;
  for (uint16_t index = 0; index < port.attributes.pkey_tbl_len; ++index) {
    __be16 entry = 0;
    if (ibv_query_pkey(port.context.get(), port.number, index, &entry) != 0) continue;
    const uint16_t partition = be16toh(entry) & ~full_member;
    if (partition == 0 || partition != settings.verbs_pkey.value_or(partition)) continue;
    if ((be16toh(entry) & full_member) == 0) {
      limited = partition;
      continue;
    }
    port.partition = partition;
    port.pkey_index = index;
    return;
  }
  if (limited) {
    fail("it is only a limited member of the partition ", print_partition(limited),
         "; have the subnet manager make it a full one");
  }
  if (settings.verbs_pkey) {
    fail("it is not in the partition ", print_partition(settings.verbs_pkey),
         "; change or unset TRANSOM_VERBS_PKEY");
  }
}

// Switches are mostly set up to lose no packets of class 106, which is also UCX's default.
uint8_t default_traffic_class(const Port& port) {
  constexpr uint8_t lossless = 106;
  if (port.gid.gid_type != IBV_GID_TYPE_ROCE_V2) return 0;
  const std::string file = read_file(concat("/sys/class/infiniband/", port.device_name, "/tc/",
                                            unsigned{port.number}, "/traffic_class"));
  return static_cast<uint8_t>(keyed_number(file, "Global tclass=").value_or(lossless));
}

ibv_gid_entry choose_gid(const Port& port, const Settings& settings) {
  std::vector<ibv_gid_entry> table = gids_of(port);
  if (const auto index = settings.verbs_gid_index) {
    std::erase_if(table, [&](const ibv_gid_entry& entry) { return entry.gid_index != *index; });
    if (table.empty()) fail("it has no GID ", *index, "; change or unset TRANSOM_VERBS_GID_INDEX");
  } else if (port.network() == Network::roce) {
    const std::vector<Interface> interfaces = local_interfaces();
    std::erase_if(table, [&](const ibv_gid_entry& entry) { return !is_ours(entry, interfaces); });
  }
  if (table.empty()) {
    fail("none of its GIDs is an address of this network namespace; give its interface an address");
  }
  if (port.network() == Network::infiniband) return table.front();
  const auto merit = [](const ibv_gid_entry& entry) {
    const IpAddress address = address_of(entry);
    return std::tuple(entry.gid_type == IBV_GID_TYPE_ROCE_V2, address.is_v4(),
                      !address.is_link_local());
  };
  return *std::max_element(table.begin(), table.end(), [&](const auto& one, const auto& other) {
    return merit(one) < merit(other);
  });
}

void examine(Port& port, const Settings& settings) {
  if (const int error = ibv_query_port(port.context.get(), port.number, &port.attributes)) {
    fail("cannot query it: ", Errno{error});
  }
  if (port.attributes.state != IBV_PORT_ACTIVE) {
    fail("its state is ", ibv_port_state_str(port.attributes.state),
         "; check the cable, the interface and the subnet manager");
  }
  port.gid = choose_gid(port, settings);
  choose_partition(port, settings);
  port.traffic_class = settings.verbs_traffic_class.value_or(default_traffic_class(port));
}

void open_device(Port& port, ibv_device& device) {
  if (device.transport_type == IBV_TRANSPORT_IWARP) fail("iWARP is not supported; use TCP");
  if (device.transport_type != IBV_TRANSPORT_IB) fail("it has no reliable connections; use TCP");
  ibv_context* context = ibv_open_device(&device);
  if (context == nullptr) {
    fail("cannot open it: ", Errno{errno}, "; check the permissions of /dev/infiniband");
  }
  port.context.reset(context, ibv_close_device);
  if (const int error = ibv_query_device_ex(context, nullptr, &port.device)) {
    fail("cannot query it: ", Errno{error});
  }
}

template <class Examination>
bool passes(Port& port, Examination&& examination) {
  try {
    examination();
  } catch (const Error& error) {
    port.problem = error.what();
  }
  return port.problem.empty();
}

bool is_named(const Port& port, const std::string& pattern) {
  return matches_pattern(port.device_name, pattern) || matches_pattern(port.name(), pattern);
}

std::vector<Port> selected_ports(const std::vector<Port>& all, const Selection& selection) {
  std::vector<Port> ports = selection.wanted.empty() ? all : std::vector<Port>{};
  for (const std::string& attributes : selection.wanted) {
    const size_t before = ports.size();
    std::copy_if(all.begin(), all.end(), std::back_inserter(ports),
                 [&](const Port& port) { return is_named(port, attributes); });
    if (ports.size() == before) {
      fail("TRANSOM_VERBS_DEVICES names ", attributes, ", which this host lacks; see transom-info");
    }
  }
  for (const std::string& attributes : selection.excluded) {
    std::erase_if(ports, [&](const Port& port) { return is_named(port, attributes); });
  }
  if (ports.empty()) fail("TRANSOM_VERBS_DEVICES excludes every port of this host; exclude fewer");
  return ports;
}

// Ties keep the order of their names.
void sort_by_nearness(std::vector<Port>& ports) {
  const Topology topology;
  for (Port& port : ports) port.distance = topology.distance_to_nic(port.device_name);
  std::stable_sort(ports.begin(), ports.end(), [&](const Port& one, const Port& other) {
    return std::tuple(one.network(), one.distance, other.speed()) <
           std::tuple(other.network(), other.distance, one.speed());
  });
}

// The PEs that are near some ports may be every second or fourth of their host. The sum of the
// digits spreads those evenly too, where the remainder would not.
size_t whose_turn(size_t turn, size_t ports) {
  size_t sum = 0;
  for (; ports > 1 && turn != 0; turn /= ports) sum += turn % ports;
  return sum % ports;
}

}  // namespace

Network Port::network() const {
  return attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? Network::roce : Network::infiniband;
}

bool Port::pages_on_demand() const {
  const uint32_t needed = IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_SEND |
                          (has_atomics() ? IBV_ODP_SUPPORT_ATOMIC : 0);
  return (device.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 &&
         (device.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed;
}

unsigned Port::speed() const {
  // Each attribute has one bit set, in the order of these tables.
  static constexpr std::array<unsigned, 8> lanes{1, 4, 8, 12, 2};
  static constexpr std::array<unsigned, 8> rates{2500,  5000,  10000, 10000,
                                                 14000, 25000, 50000, 100000};
  if (attributes.active_width == 0 || attributes.active_speed == 0) return 0;
  return lanes[std::countr_zero(attributes.active_width)] *
         rates[std::countr_zero(attributes.active_speed)];
}

PortFacts Port::facts() const {
  const unsigned mtu = mtu_in_bytes(attributes.active_mtu);
  if (network() == Network::infiniband) {
    return {name(), "InfiniBand", concat("LID ", attributes.lid), mtu, speed(), pages_on_demand()};
  }
  const IpAddress address = address_of(gid);
  const char* kind = gid.gid_type != IBV_GID_TYPE_ROCE_V2 ? "RoCE v1"
                     : address.is_v4()                    ? "RoCE v2 over IPv4"
                                                          : "RoCE v2 over IPv6";
  return {name(), kind,    concat("GID ", gid.gid_index, " (", address.text(), ")"),
          mtu,    speed(), pages_on_demand()};
}

std::string Port::describe() const {
  const PortFacts port = facts();
  return concat(port.kind, ", ", port.address, ", ", speed(), " Mbit/s, MTU ", port.mtu);
}

bool has_slingshot() { return access("/sys/class/cxi/cxi0", F_OK) == 0; }

std::vector<Port> survey_ports(const Settings& settings) {
  int count = 0;
  const Owned<ibv_device*, ibv_free_device_list> devices(ibv_get_device_list(&count));
  std::vector<Port> ports;
  for (ibv_device* device : std::span(devices.get(), devices ? count : 0)) {
    Port model;
    model.device_name = ibv_get_device_name(device);
    model.number = 1;
    if (!passes(model, [&] { open_device(model, *device); })) {
      ports.push_back(model);
      continue;
    }
    for (unsigned number = 1; number <= model.device.orig_attr.phys_port_cnt; ++number) {
      Port& port = ports.emplace_back(model);
      port.number = number;
      passes(port, [&] { examine(port, settings); });
    }
  }
  std::stable_sort(ports.begin(), ports.end(), [](const Port& one, const Port& other) {
    return one.device_name < other.device_name;
  });
  return ports;
}

std::vector<Port> rank_ports(const Settings& settings) {
  std::vector<Port> ports = survey_ports(settings);
  if (ports.empty() && has_slingshot()) fail("its Slingshot NIC does not offer verbs; use TCP");
  if (ports.empty()) fail("this host has no RDMA device; load its driver, or use TCP");
  ports = selected_ports(ports, settings.verbs_devices);
  std::string problems;
  for (const Port& port : ports) {
    add_item(problems, ". ", port.name(), ": ", port.problem);
  }
  std::erase_if(ports, [](const Port& port) { return !port.problem.empty(); });
  if (ports.empty()) fail(problems);
  // Several names give the order of preference. One pattern, such as mlx5_*, does not.
  if (settings.verbs_devices.wanted.size() <= 1 && ports.size() > 1) sort_by_nearness(ports);
  const Network network = ports.front().network();
  std::erase_if(ports, [&](const Port& port) { return port.network() != network; });
  return ports;
}

std::vector<Port> take_turn(std::vector<Port> ports, const PortChoice& choice) {
  std::vector<Port> taken;
  for (const std::vector<std::string>& names : choice.by_rail) {
    std::vector<std::vector<Port>::iterator> best;
    for (auto port = ports.begin(); port != ports.end(); ++port) {
      if (std::ranges::count(names, port->name()) != 0 &&
          (best.empty() ||
           (port->distance == best[0]->distance && port->speed() == best[0]->speed()))) {
        best.push_back(port);
      }
    }
    if (best.empty()) break;
    const auto port = best[whose_turn(choice.turn, best.size())];
    taken.push_back(std::move(*port));
    ports.erase(port);
  }
  if (taken.empty()) fail("the port that the job has chosen is gone; check it with transom-info");
  return taken;
}

}  // namespace transom::verbs
