// The part of topology.h that every job needs. It avoids hwloc, which is slow to load.
#include <dlfcn.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <vector>

#include "base/text.h"
#include "base/words.h"
#include "topology/system_files.h"
#include "topology/topology.h"

namespace transom {
namespace {

// Rounded down, since PEs that spin on a fraction of a core are throttled.
std::optional<uint64_t> quota_in_cores(const std::string& cgroup) {
  std::string text = read_file(cgroup + "/cpu.max");
  if (text.empty()) {
    text = read_file(cgroup + "/cpu.cfs_quota_us") + read_file(cgroup + "/cpu.cfs_period_us");
  }
  const auto words = split(text, " \n");
  if (words.size() != 2) return std::nullopt;
  const auto quota = leading_number(words[0]);  // "max" or "-1" if there is no quota
  const auto period = leading_number(words[1]);
  if (!quota || !period || *period == 0) return std::nullopt;
  return *quota / *period;
}

// `list` reads "0-3,8".
int count_among(const cpu_set_t& cpus, std::string_view list) {
  int count = 0;
  for (const std::string_view range : split(list, ",\n")) {
    const uint64_t first = leading_number(range).value_or(0);
    const uint64_t last = leading_number(range.substr(range.find('-') + 1)).value_or(0);
    for (uint64_t cpu = first; cpu <= last; ++cpu) count += CPU_ISSET(cpu, &cpus) ? 1 : 0;
  }
  return count;
}

template <class Function>
Function* loaded_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// GCC's OpenMP binds the main thread to the first place before main(). Only its list of places
// still tells which CPUs the launcher gave the process.
cpu_set_t openmp_places() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  // A question starts LLVM's OpenMP, so a program that asked for no binding is left alone.
  constexpr std::array requests{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  if (std::ranges::none_of(requests,
                           [](const char* name) { return std::getenv(name) != nullptr; })) {
    return cpus;
  }
  auto* places = loaded_function<int()>("omp_get_num_places");
  auto* size_of = loaded_function<int(int)>("omp_get_place_num_procs");
  auto* list = loaded_function<void(int, int*)>("omp_get_place_proc_ids");
  if (places == nullptr || size_of == nullptr || list == nullptr) return cpus;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> members(static_cast<size_t>(size_of(place)));
    list(place, members.data());
    for (const int cpu : members) CPU_SET(static_cast<size_t>(cpu), &cpus);
  }
  return cpus;
}

}  // namespace

cpu_set_t allowed_cpus() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    // The machine has more CPUs than the set holds.
    for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &cpus);
  }
  // Asked once, in shmem_init: LLVM's OpenMP would bind any thread of ours that asked.
  static const cpu_set_t places = openmp_places();
  CPU_OR(&cpus, &cpus, &places);
  return cpus;
}

unsigned usable_cores(const cpu_set_t& cpus, const std::string& root) {
  auto cores = static_cast<uint64_t>(CPU_COUNT(&cpus));
  for (const std::string& cgroup : cgroup_directories("cpu", root)) {
    cores = std::min(cores, quota_in_cores(cgroup).value_or(cores));
  }
  return std::max(1U, static_cast<unsigned>(cores));
}

bool has_memory_policy() {
  int policy = MPOL_DEFAULT;
  return syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) == 0 && policy != MPOL_DEFAULT;
}

void prefer_local_memory(std::span<std::byte> range) {
  const std::string nodes = "/sys/devices/system/node/";
  if (read_file(nodes + "online").find_first_of(",-") == std::string::npos) return;

  if (has_memory_policy()) return;

  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::array<unsigned long, 16> mask{};
  unsigned node = 0;
  if (getcpu(nullptr, &node) != 0 || node >= mask.size() * word_bits) return;
  const cpu_set_t cpus = allowed_cpus();
  if (count_among(cpus, read_file(concat(nodes, "node", node, "/cpulist"))) < CPU_COUNT(&cpus)) {
    return;
  }
  mask[node / word_bits] = 1UL << (node % word_bits);
  // Errors are ignored, as this is only a preference. mbind reads one bit fewer than `maxnode`.
  syscall(SYS_mbind, range.data(), range.size(), MPOL_PREFERRED, mask.data(),
          mask.size() * word_bits + 1, 0);
}

}  // namespace transom
