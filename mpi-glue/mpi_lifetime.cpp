// The program's call passes through MPI_Init, any profiler, PMPI_Init, and then MPI. Transom
// defines both names: a profiler may be loaded before or after Transom, and Fortran calls
// PMPI_Init.
#include "mpi_lifetime.h"

#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "bootstrap/launcher.h"
#include "memory/executable.h"
#include "memory/program.h"
#include "next_definition.h"
#include "runtime/process.h"

namespace transom {
namespace {

enum class Owner : uint8_t {
  nobody,   // MPI has not started, or the program started it bypassing Transom
  transom,  // Transom started MPI, and must end it
  program,
  ended_by_transom,
  abandoned,  // the program's MPI_Finalize would have waited for PEs that have failed
};

// Atomic, because other threads read these when they exit.
std::atomic<Owner> owner = Owner::nobody;
std::atomic<pid_t> mpi_process = 0;
std::atomic<bool> shmem_running = false;
std::atomic<bool> program_gave_communicator = false;
bool profilers_saw_start = false;

bool ask(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

const void* object_holding(const void* code) {
  Dl_info place{};
  return code != nullptr && dladdr(code, &place) != 0 ? place.dli_fbase : nullptr;
}

const void* object_defining(const char* name) { return object_holding(dlsym(RTLD_DEFAULT, name)); }

const void* mpi_library() { return object_holding(next_definition<void>("PMPI_Init")); }

// A profiler that is linked after Transom, or else Transom's own PMPI_ function.
template <class Function>
Function* profiler_or(Function* own, const char* name) {
  auto* next = next_definition<Function>(name);
  const void* object = object_holding(reinterpret_cast<const void*>(next));
  return object == mpi_library() || object == object_holding(&owner) ? own : next;
}

// An executable that links a profiler or Transom statically defines MPI_Init, and has no import.
bool executable_defines_init() { return Executable().defines("MPI_Init"); }

bool program_calls_mpi() {
  if (executable_defines_init() && object_defining("MPI_Init") != object_holding(&owner))
    return true;
  return find_import([](std::string_view name) {
           return name.starts_with("MPI_") || name == "shmemx_init_with_comm" ||
                  (name.starts_with("mpi_") && name.ends_with('_'));
         })
      .has_value();
}

bool program_calls_init() {
  if (executable_defines_init()) return program_calls_mpi();
  return find_import([](std::string_view name) {
           return name == "MPI_Init" || name == "MPI_Init_thread" ||
                  (name.starts_with("mpi_init_") && name.ends_with('_'));
         })
      .has_value();
}

// A second call by the program goes on to MPI, which refuses it.
template <class Start>
int start_for_program(int* provided, Start start) {
  Owner before = Owner::transom;
  if (owner.compare_exchange_strong(before, Owner::program)) return PMPI_Query_thread(provided);
  if (before == Owner::ended_by_transom) {
    log_line(no_pe,
             "MPI_Init: Transom has ended the MPI that it started, as nothing seemed to need it; "
             "call MPI_Init before shmem_finalize");
  }
  const RuntimeStartup startup;
  const int result = start();
  if (result == MPI_SUCCESS) {
    mpi_process = getpid();
    owner = Owner::program;
  }
  return result;
}

int init(int* argc, char*** argv) {
  int provided = 0;
  return start_for_program(
      &provided, [&] { return next_definition<decltype(PMPI_Init)>("PMPI_Init")(argc, argv); });
}

int init_thread(int* argc, char*** argv, int required, int* provided) {
  return start_for_program(provided, [&] {
    return next_definition<decltype(PMPI_Init_thread)>("PMPI_Init_thread")(argc, argv, required,
                                                                           provided);
  });
}

int end_mpi() {
  if (pes_have_failed() && owner.exchange(Owner::abandoned) != Owner::abandoned) return MPI_SUCCESS;
  Owner before = Owner::transom;
  owner.compare_exchange_strong(before, Owner::program);
  return next_definition<decltype(PMPI_Finalize)>("PMPI_Finalize")();
}

// The definition that a call by the program would reach.
template <class Function>
Function* first_definition(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

void check_rank_is_this_process() {
  if (mpi_process != 0 && mpi_process != getpid()) {
    fail("this process was forked from a rank and cannot join the job; exec a program in it ",
         "instead");
  }
  mpi_process = getpid();
}

void exit_after(std::chrono::seconds delay, int status) {
  try {
    std::thread([delay, status] {
      std::this_thread::sleep_for(delay);
      _exit(status);
    }).detach();
  } catch (const std::system_error&) {
    // The abort is still worth trying.
  }
}

}  // namespace

bool start_mpi() {
  if (ask(PMPI_Finalized) || owner == Owner::abandoned) {
    fail("MPI has been finalized, and the first shmem_init needs it; call shmem_init once before ",
         "MPI_Finalize, after which OpenSHMEM can end and start again at any time");
  }
  check_rank_is_this_process();
  if (ask(PMPI_Initialized)) return false;

  // A profiler must see MPI start only once, so bypass it if the program calls MPI_Init itself.
  profilers_saw_start = !program_calls_init();
  auto* start = profilers_saw_start ? first_definition<decltype(MPI_Init_thread)>("MPI_Init_thread")
                                    : init_thread;
  int provided = 0;
  if (const int result = (start != nullptr ? start : init_thread)(nullptr, nullptr,
                                                                  MPI_THREAD_MULTIPLE, &provided);
      result != MPI_SUCCESS) {
    fail("MPI_Init_thread failed with code ", result, "; check that a plain MPI program runs");
  }
  owner = Owner::transom;
  // A language's binding of MPI imports MPI_Init too, but first asks whether MPI is running.
  return !profilers_saw_start && object_defining("PMPI_Init") == mpi_library() &&
         loaded_at_start(&owner);
}

void use_programs_mpi() {
  if (!ask(PMPI_Initialized)) fail("MPI has not started; call MPI_Init first");
  if (ask(PMPI_Finalized) || owner == Owner::abandoned) {
    fail("MPI has been finalized, and its communicators with it; call this before MPI_Finalize");
  }
  check_rank_is_this_process();
  program_gave_communicator = true;
}

bool mpi_is_running() {
  return (mpi_process == 0 || mpi_process == getpid()) && ask(PMPI_Initialized) &&
         !ask(PMPI_Finalized);
}

void set_shmem_running(bool running) { shmem_running = running; }

bool program_needs_mpi() {
  return mpi_is_running() &&
         (owner != Owner::transom || program_gave_communicator || program_calls_mpi());
}

// False after a PE has failed, since MPI_Finalize would wait for that PE for ever.
bool mpi_awaits_exit() {
  return owner == Owner::transom && !shmem_running && mpi_is_running() && !pes_have_failed();
}

bool profiler_awaits_finalize() {
  const void* first = object_defining("MPI_Finalize");
  const bool has_profiler = first != object_holding(&owner)
                                ? first != mpi_library()
                                : profiler_or(end_mpi, "MPI_Finalize") != end_mpi;
  return owner == Owner::transom && profilers_saw_start && has_profiler &&
         !find_import({"MPI_Finalize"});
}

void finalize_idle_mpi() {
  Owner before = Owner::transom;
  if (!mpi_awaits_exit() || !owner.compare_exchange_strong(before, Owner::ended_by_transom)) return;
  auto* end =
      profilers_saw_start ? first_definition<decltype(MPI_Finalize)>("MPI_Finalize") : nullptr;
  (end != nullptr ? end : end_mpi)();
}

void abort_job(int status) {
  // Open MPI's report of MPI_Abort would only mislead. But srun may leave the others running.
  if (launcher_ends_job_at_failure && (status & 0xff) != 0 && !launched_by_srun()) _exit(status);
  // Silence MPI_Abort: the cause has been printed, or the program asked to exit.
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (nowhere) dup2(nowhere.get(), STDERR_FILENO);
  // On a host that is cut off, Slurm never answers the abort.
  if (launched_by_srun()) exit_after(std::chrono::seconds(5), status);
  if (mpi_is_running()) PMPI_Abort(MPI_COMM_WORLD, status);
  _exit(status);
}

}  // namespace transom

extern "C" {

[[gnu::visibility("default")]] int MPI_Init(int* argc, char*** argv) {
  return transom::profiler_or(transom::init, "MPI_Init")(argc, argv);
}

[[gnu::visibility("default")]] int MPI_Init_thread(int* argc, char*** argv, int required,
                                                   int* provided) {
  return transom::profiler_or(transom::init_thread, "MPI_Init_thread")(argc, argv, required,
                                                                       provided);
}

[[gnu::visibility("default")]] int MPI_Finalize() {
  return transom::profiler_or(transom::end_mpi, "MPI_Finalize")();
}

[[gnu::visibility("default")]] int MPI_Finalized(int* flag) {
  const int result = transom::profiler_or(PMPI_Finalized, "MPI_Finalized")(flag);
  if (result == MPI_SUCCESS && transom::owner == transom::Owner::abandoned) *flag = 1;
  return result;
}

[[gnu::visibility("default")]] int PMPI_Init(int* argc, char*** argv) {
  return transom::init(argc, argv);
}

[[gnu::visibility("default")]] int PMPI_Init_thread(int* argc, char*** argv, int required,
                                                    int* provided) {
  return transom::init_thread(argc, argv, required, provided);
}

[[gnu::visibility("default")]] int PMPI_Finalize() { return transom::end_mpi(); }
}
