#include "memory/limits.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "bootstrap/launcher.h"
#include "memory/memory_file.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// The host's memory, or the share of it that a cgroup or a Slurm job has.
struct Budget {
  uint64_t total;
  uint64_t free;
  std::string name;
  const char* cure;
  uint64_t cgroup = 0;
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

  // Cached files count as usage, but the kernel can reclaim them.
  const std::string statistics = read_file(cgroup + "/memory.stat");
  const std::string prefix = unified ? "" : "total_";
  const uint64_t cache = keyed_number(statistics, prefix + "active_file ").value_or(0) +
                         keyed_number(statistics, prefix + "inactive_file ").value_or(0);
  const uint64_t held = usage - std::min(usage, cache);
  struct stat directory {};
  stat(cgroup.c_str(), &directory);
  return Budget{*limit, *limit - std::min(*limit, held), concat("the cgroup's limit, ", limit_file),
                "allocate less, or ask the scheduler or the container for more memory",
                directory.st_ino};
}

// The resident set lacks the pages of a memory file that have not been touched yet.
uint64_t held_by_pes(const Sharers& sharers, const std::string& root) {
  const auto outside_memory_files = [&](const std::string& process) {
    const std::string status = read_file(concat(root, "/proc/", process, "/status"));
    return (keyed_number(status, "RssAnon:").value_or(0) +
            keyed_number(status, "RssFile:").value_or(0)) *
           KiB;
  };
  uint64_t held = outside_memory_files("self");
  for (const pid_t neighbour : sharers.neighbours) held += outside_memory_files(concat(neighbour));
  for (const int descriptor : sharers.memory_files) {
    struct stat file {};
    if (fstat(descriptor, &file) != 0) continue;
    held +=
        static_cast<uint64_t>(file.st_blocks) * S_BLKSIZE * static_cast<uint64_t>(sharers.of_host);
  }
  return held;
}

// Slurm gives each task the step's memory on this host as its limit of resident memory. Linux
// ignores that limit, but a Slurm without cgroups may poll the tasks and kill the step.
std::optional<Budget> slurm_budget(const Sharers& sharers, const std::string& root) {
  if (std::getenv("SLURM_JOB_ID") == nullptr) return std::nullopt;
  const auto limit = keyed_number(read_file(root + "/proc/self/limits"), "Max resident set");
  if (!limit) return std::nullopt;
  // Slurm also counts the batch script, mpirun and its daemons.
  const uint64_t held = held_by_pes(sharers, root) + (launched_by_srun() ? 0 : 64 * MiB);
  return Budget{*limit, *limit - std::min(*limit, held), "the Slurm job's memory on this host",
                "allocate less, or ask for more with --mem"};
}

std::vector<Budget> budgets(const std::string& root, const Sharers& sharers = {1}) {
  const Budget host = host_budget(root);
  std::vector<Budget> all;
  bool slurm_uses_cgroup = false;
  for (const std::string& cgroup : cgroup_directories("memory", root)) {
    auto budget = cgroup_budget(cgroup);
    if (!budget) continue;
    slurm_uses_cgroup |=
        budget->total < host.total && cgroup.find("slurm", root.size()) != std::string::npos;
    all.push_back(std::move(*budget));
  }
  all.push_back(host);
  // The cgroup has the last word, since a site may let it exceed what the job asked for.
  if (slurm_uses_cgroup) return all;
  if (auto budget = slurm_budget(sharers, root)) all.push_back(std::move(*budget));
  return all;
}

std::optional<uint64_t> address_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

bool can_reserve(uint64_t size) {
  void* base = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return base != MAP_FAILED && munmap(base, size) == 0;
}

}  // namespace

CgroupIds memory_cgroups(const std::string& root) {
  const std::vector<Budget> all = budgets(root);
  CgroupIds ids{};
  for (size_t i = 0; i < std::min(ids.size(), all.size()); ++i) ids[i] = all[i].cgroup;
  return ids;
}

uint64_t memory_size(const std::string& root) {
  return std::ranges::min(budgets(root), {}, &Budget::total).total;
}

void check_memory_available(size_t size, const Sharers& sharers, const std::string& root) {
  const auto pes_of = [&](const Budget& budget) {
    const auto known = sharers.of_cgroup.find(budget.cgroup);
    return static_cast<uint64_t>(known == sharers.of_cgroup.end() ? sharers.of_host
                                                                  : known->second);
  };
  // Keep a reserve, or the next page fault would trigger the out-of-memory killer.
  const auto usable = [](const Budget& budget) {
    return budget.free - std::min({budget.free, budget.total / 16, uint64_t{256 * MiB}});
  };
  const auto share = [&](const Budget& budget) { return usable(budget) / pes_of(budget); };
  const Budget tightest = std::ranges::min(budgets(root, sharers), {}, share);
  if (size <= share(tightest)) return;
  fail("cannot have ", Bytes{size}, " more",
       pes_of(tightest) == 1 ? "" : concat(" for each of ", pes_of(tightest), " PEs"), ": ",
       Bytes{usable(tightest)}, " of ", Bytes{tightest.total}, " (", tightest.name,
       ") can be had; ", tightest.cure);
}

std::string HeapCapacity::explain(const std::string& owner) const {
  const std::string lack = concat("the heap's ", Bytes{size}, " of addresses have no gap for it");
  switch (cause) {
    case Cause::memory: return lack + "; free the blocks that lie between the gaps";
    case Cause::address_limit:
      return concat(lack, ", as ", owner, " has an address space limit of ", Bytes{address_limit},
                    "; raise it with ulimit -v");
    case Cause::address_space: break;
  }
  return concat(lack, ", as ", owner, " can reserve no more, like a process under Valgrind; run ",
                "fewer PEs on each host");
}

HeapCapacity heap_capacity(int host_pes, int mapped_pes, const std::string& root) {
  const uint64_t share =
      std::min(host_budget(root).total / static_cast<uint64_t>(host_pes), memory_size(root));
  HeapCapacity capacity{4 * share, HeapCapacity::Cause::memory, 0};
  // Half of the addresses are left for the program's own memory.
  const uint64_t parts = 2 * static_cast<uint64_t>(std::max(mapped_pes, 1));
  if (const auto limit = address_limit()) {
    const uint64_t used =
        keyed_number(read_file(root + "/proc/self/status"), "VmSize:").value_or(0) * KiB;
    const uint64_t most = (*limit - std::min(*limit, used)) / parts;
    if (most < capacity.size) capacity = {most, HeapCapacity::Cause::address_limit, *limit};
  }
  while (capacity.size > huge_page_size && !can_reserve(capacity.size * (parts - 1))) {
    capacity = {capacity.size / 2, HeapCapacity::Cause::address_space, 0};
  }
  capacity.size = std::max(capacity.size / huge_page_size, uint64_t{1}) * huge_page_size;
  return capacity;
}

std::string address_limit_advice() {
  const auto limit = address_limit();
  if (!limit) return "";
  return concat("; the address space limit is ", Bytes{*limit}, ": raise it with ulimit -v");
}

}  // namespace transom
