#include "bootstrap/launcher.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "base/text.h"
#include "topology/system_files.h"

namespace transom {
namespace {

std::optional<uint64_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? std::nullopt : leading_number(text);
}

bool runs_one_of(pid_t process, std::initializer_list<std::string_view> programs) {
  std::error_code unreadable;
  const std::string program =
      std::filesystem::read_symlink(concat("/proc/", process, "/exe"), unreadable).filename();
  return std::ranges::count(programs, program) != 0;
}

pid_t parent_of(pid_t process) {
  return static_cast<pid_t>(
      keyed_number(read_file(concat("/proc/", process, "/status")), "PPid:").value_or(0));
}

}  // namespace

// MPI learns of a launcher only through such variables.
bool launched() {
  static constexpr std::array prefixes{
      "PMI_", "PMIX_RANK=", "OMPI_COMM_WORLD_", "ALPS_", "PALS_", "FLUX_JOB_ID=", "JSM_"};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    for (const char* prefix : prefixes) {
      if (std::string_view(*entry).starts_with(prefix)) return true;
    }
  }
  return slurm_tasks() > 1;
}

uint64_t processes_launched() {
  return std::max(number_in("PMI_SIZE"), number_in("OMPI_COMM_WORLD_SIZE")).value_or(0);
}

// A batch script has SLURM_NTASKS too, but is one process.
uint64_t slurm_tasks() {
  return number_in("SLURM_STEP_ID") ? number_in("SLURM_STEP_NUM_TASKS").value_or(0) : 0;
}

// The ranks of Open MPI's and MPICH's mpirun inherit the variables of the daemons' step.
bool launched_by_srun() {
  return slurm_tasks() != 0 && !number_in("OMPI_COMM_WORLD_SIZE") && !number_in("MPI_LOCALNRANKS");
}

std::optional<LaunchedAs> launched_as() {
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const auto rank = number_in(variable)) {
      const uint64_t size = processes_launched() != 0 ? processes_launched() : slurm_tasks();
      return LaunchedAs{static_cast<int>(*rank), static_cast<int>(size)};
    }
  }
  return std::nullopt;
}

std::optional<LaunchedAs> launched_on_host_as() {
  const auto size = std::max(number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), number_in("MPI_LOCALNRANKS"));
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const auto rank = number_in(variable)) {
      return LaunchedAs{static_cast<int>(*rank), static_cast<int>(size.value_or(0))};
    }
  }
  return std::nullopt;
}

Descriptor open_parent_launcher() {
  // A shell that only wraps the program would outlive the launcher with it.
  pid_t process = getppid();
  while (runs_one_of(process, {"sh", "bash", "dash", "ksh", "zsh", "busybox"}) &&
         parent_of(process) != 0) {
    process = parent_of(process);
  }
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
}

}  // namespace transom
