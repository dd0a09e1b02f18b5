// MPI can start only once in a process, but both the program and the first shmem_init may need it,
// in either order. Whichever comes first starts it. The program's MPI_Finalize ends it; Transom
// ends only an MPI that it started and that the program has not claimed by MPI_Init.
#pragma once

#include <mpi.h>

namespace transom {

// When a process exits with a failure, MPICH's launcher ends only the processes on that host.
#ifdef OPEN_MPI
inline constexpr bool launcher_ends_job_at_failure = true;
#else
inline constexpr bool launcher_ends_job_at_failure = false;
#endif

// Starts MPI if needed, and throws if MPI has ended. Returns true if this call started MPI and the
// program has an MPI_Init that would bypass Transom's, and therefore fail.
bool start_mpi();

// For a call that is given a communicator. Throws unless MPI is running, and otherwise notes that
// the program needs it.
void use_programs_mpi();

// False in a forked child.
bool mpi_is_running();

// While OpenSHMEM runs, an exit is a failure and must not wait in MPI_Finalize for the others.
void set_shmem_running(bool running);

// Whether MPI is running, and the program has called it or has code that can.
bool program_needs_mpi();

// Whether Transom owns a running MPI that it no longer needs and must finalize by process exit.
bool mpi_awaits_exit();

// Whether a profiler has seen MPI start, and only Transom will call MPI_Finalize.
bool profiler_awaits_finalize();

// Finalizes MPI if mpi_awaits_exit(). That waits for every process of the job.
void finalize_idle_mpi();

// Has the launcher end every process and return `status`.
[[noreturn]] void abort_job(int status);

}  // namespace transom
