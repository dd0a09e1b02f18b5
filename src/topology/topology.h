// The CPUs and NUMA nodes of this process, and their distance to devices.
#pragma once

#include <sched.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace transom {

// The CPUs that the calling thread may run on, and those to which OpenMP binds the other threads.
cpu_set_t allowed_cpus();

// How many of `cpus` can be busy at once, given the cgroup's CPU quota. The kernel's files are
// looked for under `root`.
unsigned usable_cores(const cpu_set_t& cpus, const std::string& root = "");

// Whether the user has chosen where memory comes from, as with numactl.
bool has_memory_policy();

// Makes pages of `range` that do not exist yet prefer the NUMA node that the calling thread is
// bound to. Does nothing on a machine with one node, for a thread that spans several, or where
// the user chose a policy, as with numactl.
void prefer_local_memory(std::span<std::byte> range);

// hwloc's view of the machine. Loading takes milliseconds, so load it only when it is needed.
class Topology {
 public:
  Topology();
  ~Topology();

  // How far the RDMA device `name` is from the calling thread's CPUs: smaller is nearer. Devices
  // that hwloc does not place, such as software ones, are the farthest.
  unsigned distance_to_nic(const std::string& name) const;
  // The distance from `cpus` to a PCI device such as "0000:3b:00.0".
  unsigned distance_to_pci(const std::string& bus_id, const cpu_set_t& cpus) const;

  // Lists the packages, NUMA nodes, caches and cores.
  std::string describe() const;

 private:
  struct Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace transom
