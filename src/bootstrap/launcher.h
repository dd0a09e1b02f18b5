// What a launcher tells a process through its environment.
#pragma once

#include <cstdint>
#include <optional>

#include "base/descriptor.h"

namespace transom {

// Whether any launcher that MPI may know has started this process. The only task of an srun with no
// PMI does not count, nor does a program that is typed into the shell of `srun --pty`.
bool launched();

// As mpirun or a PMI server gives it; 0 under neither.
uint64_t processes_launched();

// Of the step, if srun started this process; otherwise 0.
uint64_t slurm_tasks();

// Whether srun is the launcher, rather than an mpirun whose daemons srun has started.
bool launched_by_srun();

// Which of how many this process is, before MPI can say.
struct LaunchedAs {
  int rank;
  int size;  // 0 if unknown
};
std::optional<LaunchedAs> launched_as();

// The same, among the launcher's processes on this host.
std::optional<LaunchedAs> launched_on_host_as();

// A descriptor that becomes readable when the launcher's process on this host has ended. Kernels
// before 5.3 have none.
Descriptor open_parent_launcher();

}  // namespace transom
