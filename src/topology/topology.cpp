#include "topology/topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>

#include <array>
#include <cerrno>
#include <limits>

#include "base/error.h"
#include "base/owned.h"

namespace transom {
namespace {

using Bitmap = Owned<hwloc_bitmap_s, hwloc_bitmap_free>;

Bitmap thread_cpus(hwloc_topology_t topology) {
  Bitmap cpus(hwloc_bitmap_alloc());
  if (!cpus) throw std::bad_alloc();
  if (hwloc_get_cpubind(topology, cpus.get(), HWLOC_CPUBIND_THREAD) != 0) {
    hwloc_bitmap_copy(cpus.get(), hwloc_topology_get_topology_cpuset(topology));
  }
  return cpus;
}

hwloc_obj_t find_nic(hwloc_topology_t topology, const std::string& name) {
  for (hwloc_obj_t device = nullptr;
       (device = hwloc_get_next_osdev(topology, device)) != nullptr;) {
    if (device->name != nullptr && name == device->name) return device;
  }
  return nullptr;
}

// Counts the CPUs in the smallest part of the machine that holds the device and one of `cpus`.
unsigned distance_to(hwloc_topology_t topology, hwloc_obj_t device, const Bitmap& cpus) {
  if (device == nullptr) return std::numeric_limits<unsigned>::max();
  hwloc_obj_t part = hwloc_get_non_io_ancestor_obj(topology, device);
  while (part->parent != nullptr && hwloc_bitmap_intersects(part->cpuset, cpus.get()) == 0) {
    part = part->parent;
  }
  return static_cast<unsigned>(hwloc_bitmap_weight(part->cpuset));
}

std::string cpu_list(hwloc_const_bitmap_t cpus) {
  std::array<char, 256> text{};
  hwloc_bitmap_list_snprintf(text.data(), text.size(), cpus);
  return text.data();
}

}  // namespace

struct Topology::Machine {
  Owned<hwloc_topology, hwloc_topology_destroy> topology;
};

Topology::Topology() : machine_(std::make_unique<Machine>()) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail("cannot start hwloc: ", Errno{errno});
  machine_->topology.reset(topology);
  // Without the CPUs that a scheduler withheld, our package would seem to be the whole machine.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // These plugins would load GPU drivers, or connect to an X server, in every PE. The pci plugin is
  // slow, leaks, and adds only device names to what Linux reports.
  for (const char* plugin : {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl", "pci"}) {
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, plugin);
  }
  if (hwloc_topology_load(topology) != 0) {
    fail("hwloc cannot read this machine's topology: ", Errno{errno},
         "; check that /sys is mounted and that the HWLOC_ variables are right");
  }
}

Topology::~Topology() = default;

unsigned Topology::distance_to_nic(const std::string& name) const {
  hwloc_topology_t topology = machine_->topology.get();
  hwloc_obj_t nic = find_nic(topology, name);
  if (nic != nullptr) nic = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PCI_DEVICE, nic);
  return distance_to(topology, nic, thread_cpus(topology));
}

unsigned Topology::distance_to_pci(const std::string& bus_id, const cpu_set_t& cpus) const {
  hwloc_topology_t topology = machine_->topology.get();
  const Bitmap bits(hwloc_bitmap_alloc());
  if (!bits) throw std::bad_alloc();
  hwloc_cpuset_from_glibc_sched_affinity(topology, bits.get(), &cpus, sizeof cpus);
  return distance_to(topology, hwloc_get_pcidev_by_busidstring(topology, bus_id.c_str()), bits);
}

std::string Topology::describe() const {
  hwloc_topology_t topology = machine_->topology.get();
  const auto count = [&](hwloc_obj_type_t type) {
    return hwloc_get_nbobjs_by_type(topology, type);
  };
  std::string text =
      concat("packages: ", count(HWLOC_OBJ_PACKAGE), ", cores: ", count(HWLOC_OBJ_CORE),
             ", CPUs: ", count(HWLOC_OBJ_PU), "\n");
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    text += concat("NUMA node ", node->os_index, ": ", Bytes{node->attr->numanode.local_memory},
                   ", CPUs ", cpu_list(node->cpuset), "\n");
  }
  for (const hwloc_obj_type_t level : {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE}) {
    if (hwloc_obj_t cache = hwloc_get_obj_by_type(topology, level, 0)) {
      text += concat("L", cache->attr->cache.depth, " caches: ", count(level), " of ",
                     Bytes{cache->attr->cache.size}, "\n");
    }
  }
  return text + concat("this process may use CPUs ", cpu_list(thread_cpus(topology).get()), "\n");
}

}  // namespace transom
