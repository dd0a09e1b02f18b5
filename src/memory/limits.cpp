#include "memory/limits.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "memory/memory_file.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// The host's memory, or a cgroup's share of it.
struct Budget {
  uint64_t total;
  uint64_t free;
  std::string name;
  const char* cure;
};

Budget host_budget(const std::string& root) {
  const std::string text = read_file(root + "/proc/meminfo");
  const auto bytes = [&](const char* key, int without_proc) -> uint64_t {
    if (const auto kibibytes = keyed_number(text, key)) return *kibibytes * KiB;
    return static_cast<uint64_t>(sysconf(without_proc)) * page_size();
  };
  return {bytes("MemTotal:", _SC_PHYS_PAGES), bytes("MemAvailable:", _SC_AVPHYS_PAGES),
          "the host's memory", "allocate less, or run fewer PEs on each host"};
}

std::optional<Budget> cgroup_budget(const std::string& cgroup) {
  const bool unified = access((cgroup + "/memory.max").c_str(), F_OK) == 0;
  const std::string limit_file = cgroup + (unified ? "/memory.max" : "/memory.limit_in_bytes");
  const auto limit = leading_number(read_file(limit_file));
  if (!limit) return std::nullopt;
  const std::string usage_file = cgroup + (unified ? "/memory.current" : "/memory.usage_in_bytes");
  const uint64_t usage = leading_number(read_file(usage_file)).value_or(0);

  // Cached files count as usage, but give way.
  const std::string statistics = read_file(cgroup + "/memory.stat");
  const std::string prefix = unified ? "" : "total_";
  const uint64_t cache = keyed_number(statistics, prefix + "active_file ").value_or(0) +
                         keyed_number(statistics, prefix + "inactive_file ").value_or(0);
  const uint64_t held = usage - std::min(usage, cache);
  return Budget{*limit, *limit - std::min(*limit, held), concat("the cgroup's limit, ", limit_file),
                "allocate less, or ask the scheduler or the container for more memory"};
}

std::vector<Budget> budgets(const std::string& root) {
  std::vector<Budget> all;
  for (const std::string& cgroup : cgroup_directories("memory", root)) {
    if (auto budget = cgroup_budget(cgroup)) all.push_back(std::move(*budget));
  }
  all.push_back(host_budget(root));
  return all;
}

std::optional<uint64_t> address_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

}  // namespace

size_t heap_capacity(int host_pes, int mapped_pes, const std::string& root) {
  uint64_t total = UINT64_MAX;
  for (const Budget& budget : budgets(root)) total = std::min(total, budget.total);
  uint64_t capacity = total / static_cast<uint64_t>(host_pes);
  if (const auto limit = address_limit()) {
    const uint64_t used =
        keyed_number(read_file(root + "/proc/self/status"), "VmSize:").value_or(0) * KiB;
    // The other half is for the program's own memory.
    const uint64_t for_heaps = (*limit - std::min(*limit, used)) / 2;
    capacity = std::min(capacity, for_heaps / static_cast<uint64_t>(std::max(mapped_pes, 1)));
  }
  return std::max(capacity / huge_page_size, uint64_t{1}) * huge_page_size;
}

void check_memory_available(size_t size, int host_pes, const std::string& root) {
  for (const Budget& budget : budgets(root)) {
    // Taking the last page would bring the out-of-memory killer at the next page fault.
    const uint64_t spare = std::min(budget.total / 16, uint64_t{256 * MiB});
    const uint64_t usable = budget.free - std::min(budget.free, spare);
    if (size <= usable / static_cast<uint64_t>(host_pes)) continue;
    fail("cannot have ", Bytes{size}, " more",
         host_pes == 1 ? "" : concat(" for each of this host's ", host_pes, " PEs"), ": ",
         Bytes{usable}, " of ", Bytes{budget.total}, " (", budget.name, ") can be had; ",
         budget.cure);
  }
}

void check_descriptors_available(size_t count) {
  std::vector<Descriptor> trial;
  while (trial.size() < count) {
    if (trial.emplace_back(eventfd(0, EFD_CLOEXEC))) continue;
    fail("cannot open ", count, " more descriptors within the limit of ", sysconf(_SC_OPEN_MAX),
         "; raise it with ulimit -n");
  }
}

std::string address_limit_advice() {
  const auto limit = address_limit();
  if (!limit) return "";
  return concat("; the address space limit is ", Bytes{*limit}, ": raise it with ulimit -v");
}

}  // namespace transom
