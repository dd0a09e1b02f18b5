// transom-info: what this build of Transom is, and what it finds on this host.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "base/settings_table.h"
#include "base/text.h"
#include "base/words.h"
#include "config.h"
#include "memory/huge_pages.h"
#include "memory/memory_file.h"
#include "registration/gpu_direct.h"
#include "tools/ask.h"
#include "tools/cluster_check.h"
#include "tools/launcher_watch.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "transport/socket/interfaces.h"

namespace transom {
namespace {

#ifdef __clang__
#define COMPILER "Clang " __clang_version__
#else
#define COMPILER "GCC " __VERSION__
#endif

std::string describe_build(const Settings& /*settings*/) {
  return "version     " PACKAGE_STRING "\ncompiler    " COMPILER "\nMPI         " TRANSOM_BUILD_MPI
         ", started by " TRANSOM_BUILD_MPIRUN "\nhwloc       " TRANSOM_BUILD_HWLOC
         "\nverbs       " TRANSOM_BUILD_VERBS "\nCUDA        " TRANSOM_BUILD_CUDA
         "\nsanitizer   " TRANSOM_BUILD_SANITIZER "\n";
}

std::string describe_topology(const Settings& /*settings*/) {
  return concat(Topology().describe(), describe_huge_pages(), "\n");
}

std::string try_gpu_direct(Gpu& gpu, const Settings& settings, Counters& counters) {
  try {
    const std::unique_ptr<GpuRange> trial = gpu.reserve(huge_page_size);
    trial->commit({0, huge_page_size});
    const std::unique_ptr<Transport> transport = open_verbs_transport(settings, counters);
    const GpuDirect direct =
        register_gpu_direct(*transport, gpu, {trial->base(), huge_page_size}, Access::symmetric);
    return concat("yes, by ", direct.means, direct.needs_flush ? ", with a flush" : "");
  } catch (const Error& error) {
    return concat("no, so transfers between hosts are staged: ", error.what());
  }
}

std::string describe_gpus(const Settings& settings) {
  try {
    Counters unused(false);
    const std::unique_ptr<Gpu> gpu = open_gpu({}, unused, [](const std::string&) {});
    return concat(gpu->describe_all(), "GPUDirect RDMA on ", gpu->name(), ": ",
                  try_gpu_direct(*gpu, settings, unused), "\n");
  } catch (const Error& error) {
    return concat(error.what(), "\n");
  }
}

struct Section {
  std::string_view name;
  std::string (*describe)(const Settings&);
};

constexpr std::array<Section, 6> sections{{
    {"build", describe_build},
    {"topology", describe_topology},
    {"devices", describe_devices},
    {"gpus", describe_gpus},
    {"interfaces", describe_interfaces},
    {"settings", describe_settings},
}};

constexpr const char* usage = R"(usage: transom-info [SECTION...]
       oshrun -n COUNT transom-info --check
       transom-info --ask PID

Shows these sections, or the ones that are named:

  build        the version, and what it was built with
  topology     this host's packages, NUMA nodes, caches and cores
  devices      each RDMA device with its features, or the reason why it is unusable
  gpus         each GPU, and the routes to its memory or the reason why not
  interfaces   the addresses that TCP may use
  settings     every setting with its value, default and meaning

With --check, started with a PE on each host, it tries the links between hosts and each verbs
feature that jobs rely on. It prints a report with their speeds, fit for a bug report, and the cure
for what is wrong; then its status is 1.

With --ask it prints what every PE of a running job is doing or waiting for. PID is one of its PEs
on this host, or its launcher.
)";

void print(const Section& section, const Settings& settings) {
  std::string text = concat(section.name, "\n");
  bool line_starts = true;
  for (const char letter : section.describe(settings)) {
    if (line_starts && letter != '\n') text += "  ";
    text += letter;
    line_starts = letter == '\n';
  }
  std::puts(text.c_str());
}

int run(const std::vector<std::string_view>& arguments) {
  if (arguments == std::vector<std::string_view>{"--check"})
    return check_cluster(describe_build({}));
  if (!arguments.empty() && arguments[0] == "--ask") {
    const auto process = number_between(arguments.back(), 1, INT32_MAX);
    if (arguments.size() != 2 || !process) {
      log_line(no_pe, "--ask takes one process id: that of a PE, or of its launcher");
      return 2;
    }
    return std::fputs(ask_job(static_cast<pid_t>(*process)).c_str(), stdout) < 0;
  }
  // For oshrun.
  if (arguments.size() == 2 && arguments[0] == "--watch-launcher") {
    watch_launcher(static_cast<pid_t>(leading_number(arguments[1]).value_or(0)),
                   std::chrono::seconds(read_early_setting("TRANSOM_PEER_TIMEOUT").peer_timeout));
    return 0;
  }
  std::vector<Section> chosen;
  for (const std::string_view argument : arguments) {
    if (argument == "--help" || argument == "-h") return std::fputs(usage, stdout) < 0;
    if (argument == "--version") return std::puts(PACKAGE_STRING) < 0;
    if (argument == "--check") {
      log_line(no_pe, "--check takes no sections; give it alone");
      return 2;
    }
    const auto* section = std::ranges::find(sections, argument, &Section::name);
    if (section == sections.end()) {
      log_line(no_pe, concat("there is no section '", argument, "'; see transom-info --help"));
      return 2;
    }
    chosen.push_back(*section);
  }
  if (chosen.empty()) chosen.assign(sections.begin(), sections.end());

  std::vector<std::string> warnings;
  const Settings settings = read_settings(environ, warnings);
  for (const std::string& warning : warnings) log_line(no_pe, warning);
  for (const Section& section : chosen) print(section, settings);
  return 0;
}

}  // namespace
}  // namespace transom

int main(int argc, char** argv) {
  try {
    return transom::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    transom::log_line(transom::no_pe, error.what());
    return 1;
  }
}
