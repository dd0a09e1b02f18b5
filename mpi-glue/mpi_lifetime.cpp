#include "mpi_lifetime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "core/flush.h"
#include "core/process.h"

namespace transom {
namespace {

// What the program has called, as far as we saw.
enum class Program : uint8_t { nothing, initialized, finalized };

struct Lifetime {
  Program program = Program::nothing;
  bool started_for_shmem = false;
  bool in_use = false;  // by OpenSHMEM
  pid_t owner = 0;      // the process that talks to the launcher
  std::optional<int> exit_status;
} lifetime;

// A profiler that is linked after us, or else MPI itself.
template <class Function>
Function* next_definition(const char* name, Function* fallback) {
  void* next = dlsym(RTLD_NEXT, name);
  return next != nullptr ? reinterpret_cast<Function*>(next) : fallback;
}

bool ask(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

// Whether nothing is left but the MPI_Finalize that we have put off. It waits for every process, so
// it is never due for those that outlived a PE.
bool finalize_is_due() {
  if (lifetime.in_use || pes_have_failed() || !MpiUse::running()) return false;
  return lifetime.program == Program::finalized ||
         (lifetime.program == Program::nothing && lifetime.started_for_shmem);
}

// A process that fails alone must not call it, or it would wait for PEs that wait for it. An exit
// handler may be the last user, so each user calls this too.
void finalize_if_due() {
  if (lifetime.exit_status != 0 || !finalize_is_due()) return;
  lifetime.program = Program::nothing;  // callbacks must not be told that MPI has ended yet
  lifetime.started_for_shmem = false;
  next_definition("MPI_Finalize", PMPI_Finalize)();
}

#ifdef MPICH_VERSION
// MPICH's launcher ends only the processes on the host of one that exits with a failure, and those
// elsewhere would wait in MPI_Finalize for ever. This runs after the program's exit handlers.
[[gnu::destructor]] void end_job_after_failure() {
  const int status = lifetime.exit_status.value_or(0);
  if (status == 0 || !finalize_is_due()) return;
  flush_output();
  usleep(200'000);  // the launcher drops what it has not passed on by then
  abort_job(status);
}
#endif

// Our callers have either said why the job ends or been asked to end it, so MPI's own report of
// MPI_Abort would only mislead. Open MPI 4 prints it from mpirun, and has no public switch for it.
void silence_abort_report() {
  if (void* quiet = dlsym(RTLD_DEFAULT, "orte_execute_quiet")) *static_cast<bool*>(quiet) = true;
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (nowhere) dup2(nowhere.get(), STDERR_FILENO);
}

// Call it after MPI has started, so that our handler runs before those that MPI registered.
void watch_exit() {
  if (lifetime.owner != 0) return;
  lifetime.owner = getpid();
  on_exit(
      [](int status, void*) {
        lifetime.exit_status = status & 0xff;
        finalize_if_due();
      },
      nullptr);
}

const void* object_holding(const void* code) {
  Dl_info place{};
  return code != nullptr && dladdr(code, &place) != 0 ? place.dli_fbase : nullptr;
}

// MPI comes first on the link line, or the program has Fortran's bindings, which call PMPI_Init.
bool program_bypasses_us() {
  const bool bypasses = dlsym(RTLD_DEFAULT, "mpi_init_") != nullptr ||
                        object_holding(dlsym(RTLD_DEFAULT, "MPI_Init")) ==
                            object_holding(dlsym(RTLD_DEFAULT, "PMPI_Init"));
  dlerror();  // a failed look-up is not the program's error
  return bypasses;
}

// A second call by the program goes on to MPI, which refuses it.
template <class Start>
int program_starts(int* provided, Start start) {
  const bool running = lifetime.started_for_shmem && lifetime.program == Program::nothing;
  const int result = running ? PMPI_Query_thread(provided) : start();
  if (result == MPI_SUCCESS) {
    lifetime.program = Program::initialized;
    watch_exit();
  }
  return result;
}

int program_ends() {
  if (lifetime.program == Program::finalized || !MpiUse::running()) {
    return next_definition("MPI_Finalize", PMPI_Finalize)();
  }
  // Programs count on MPI_Finalize to wait for the other processes.
  const int result = pes_have_failed() ? MPI_SUCCESS : PMPI_Barrier(MPI_COMM_WORLD);
  lifetime.program = Program::finalized;
  watch_exit();
  finalize_if_due();
  return result;
}

}  // namespace

// A launcher takes a plain exit with status 0 before MPI_Finalize for a failure.
void abort_job(int status) {
  silence_abort_report();
  if (MpiUse::running()) PMPI_Abort(MPI_COMM_WORLD, status);
  _exit(status);
}

MpiUse::MpiUse() {
  if (ask(PMPI_Finalized)) {
    fail(
        "MPI has been finalized, and Transom needs it to start; call MPI_Finalize last, or link "
        "Transom before MPI, as oshcc does");
  }
  if (lifetime.owner != 0 && lifetime.owner != getpid()) {
    fail("this process was forked from a PE and cannot join the job; exec a program in it instead");
  }
  if (pes_have_failed())
    fail("PEs of this job have failed, so it cannot start again; run a new job");
  if (!ask(PMPI_Initialized)) {
    int provided = 0;
    const int result = next_definition("MPI_Init_thread", PMPI_Init_thread)(
        nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    if (result != MPI_SUCCESS) {
      fail("MPI_Init_thread failed with code ", result, "; check that a plain MPI program runs");
    }
    lifetime.started_for_shmem = true;
    forestalls_program_ = program_bypasses_us();
  }
  watch_exit();
  lifetime.in_use = true;
}

MpiUse::~MpiUse() {
  lifetime.in_use = false;
  finalize_if_due();
}

bool MpiUse::running() {
  return (lifetime.owner == 0 || lifetime.owner == getpid()) && ask(PMPI_Initialized) &&
         !ask(PMPI_Finalized);
}

}  // namespace transom

extern "C" {

[[gnu::visibility("default")]] int MPI_Init(int* argc, char*** argv) {
  int provided = 0;
  return transom::program_starts(
      &provided, [&] { return transom::next_definition("MPI_Init", PMPI_Init)(argc, argv); });
}

[[gnu::visibility("default")]] int MPI_Init_thread(int* argc, char*** argv, int required,
                                                   int* provided) {
  return transom::program_starts(provided, [&] {
    return transom::next_definition("MPI_Init_thread", PMPI_Init_thread)(argc, argv, required,
                                                                         provided);
  });
}

[[gnu::visibility("default")]] int MPI_Finalize() { return transom::program_ends(); }

[[gnu::visibility("default")]] int MPI_Finalized(int* flag) {
  const int result = transom::next_definition("MPI_Finalized", PMPI_Finalized)(flag);
  if (result == MPI_SUCCESS && transom::lifetime.program == transom::Program::finalized) *flag = 1;
  return result;
}
}
