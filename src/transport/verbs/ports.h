// The RDMA ports of this host: which can be used, and by which address.
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>
#include <vector>

#include "transport/transport.h"

namespace transom::verbs {

inline unsigned mtu_in_bytes(ibv_mtu mtu) { return 128U << mtu; }

struct Port {
  std::string device_name;
  uint8_t number = 0;
  // Why the port cannot be used, with the cure. If set, the fields below may be unfilled.
  std::string problem;

  std::shared_ptr<ibv_context> context;
  ibv_device_attr_ex device{};
  ibv_port_attr attributes{};
  ibv_gid_entry gid{};
  uint16_t partition = 0x7fff;  // its P_Key, without the bit of membership
  uint16_t pkey_index = 0;
  uint8_t traffic_class = 0;
  unsigned distance = 0;  // from this PE's cores

  std::string name() const { return concat(device_name, ":", number); }
  Network network() const;
  bool pages_on_demand() const;
  bool has_atomics() const { return device.orig_attr.atomic_cap != IBV_ATOMIC_NONE; }

  // In Mbit/s.
  unsigned speed() const;

  PortFacts facts() const;

  // "RoCE v2 over IPv4, GID 1 (192.0.2.1), 100000 Mbit/s, MTU 4096"
  std::string describe() const;
};

// Such a NIC is no verbs device.
bool has_slingshot();

// Every port of every device, by name.
std::vector<Port> survey_ports(const Settings& settings);

// The usable ports, best first: as TRANSOM_VERBS_DEVICES lists them, or else the nearest and then
// the fastest. All are on one kind of network. Throws with each port's problem if there are none.
std::vector<Port> rank_ports(const Settings& settings);

// Of ports that are ranked, one for each rail of `choice`, as far as there are any.
std::vector<Port> take_turn(std::vector<Port> ports, const PortChoice& choice);

}  // namespace transom::verbs
