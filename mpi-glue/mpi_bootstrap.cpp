// The bootstrap of the installed library. It calls PMPI_ names, so that a profiler sees only the
// program's own communication.
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "bootstrap/alone.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/launcher.h"
#include "mpi_lifetime.h"
#include "progress/wait.h"
#include "runtime/flush.h"
#include "runtime/process.h"

namespace transom {
namespace {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(result, text.data(), &length);
  fail(call, " failed: ", text.data(), "; check that a plain MPI program runs on these hosts");
}

// Waits for the requests of one exchange. MPI_Wait may spin, which costs a time slice per step when
// PEs outnumber cores, and a whole core for as long as a PE is late.
class Exchange {
 public:
  void send(std::span<const std::byte> bytes, int rank);
  void receive(std::span<std::byte> bytes, int rank);

  void finish(MPI_Request request, const char* call) {
    using namespace std::chrono_literals;
    for (int done = 0;;) {
      check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), call);
      if (done != 0) return;
      if (Clock::now() - start_ > 100ms) {
        std::this_thread::sleep_for(200us);
      } else {
        sched_yield();
      }
    }
  }

 private:
  Clock::time_point start_ = Clock::now();
};

// Keeps our messages apart from the program's. Created on first use, so that a PE that fails alone
// can still open a bootstrap to end the job. Kept until MPI ends.
MPI_Comm own_communicator() {
  static MPI_Comm communicator = MPI_COMM_NULL;
  if (communicator == MPI_COMM_NULL) {
    MPI_Request request = MPI_REQUEST_NULL;
    check(PMPI_Comm_idup(MPI_COMM_WORLD, &communicator, &request), "MPI_Comm_idup");
    Exchange().finish(request, "MPI_Comm_idup");
    PMPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
  }
  return communicator;
}

void Exchange::send(std::span<const std::byte> bytes, int rank) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, 0,
                   own_communicator(), &request),
        "MPI_Isend");
  finish(request, "MPI_Isend");
}

void Exchange::receive(std::span<std::byte> bytes, int rank) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, 0,
                   own_communicator(), &request),
        "MPI_Irecv");
  finish(request, "MPI_Irecv");
}

// Under a launcher that MPI cannot talk to, each process would run as a one-process job.
void check_launcher_matches() {
  if (const uint64_t started = processes_launched(); started > 1) {
    fail("the launcher started ", started,
         " processes but MPI sees one, so it belongs to another MPI; start the job with oshrun");
  }
  if (const uint64_t tasks = slurm_tasks(); tasks > 1 && processes_launched() == 0) {
    fail("srun started ", tasks,
         " tasks but MPI sees one, so each would run alone; add the option ",
         "that this MPI needs, --mpi=pmix or --mpi=pmi2 (see srun --mpi=list), or start the job "
         "with oshrun");
  }
}

class MpiBootstrap final : public Bootstrap {
 public:
  MpiBootstrap() {
    set_shmem_running(true);
    const bool forestalls_program = start_mpi();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    PMPI_Comm_size(MPI_COMM_WORLD, &size_);
    if (size_ == 1) check_launcher_matches();
    if (rank_ == 0 && forestalls_program) {
      log_line(rank_,
               "OpenSHMEM has started MPI, so a later MPI_Init by this program will fail; call "
               "MPI_Init first, or link Transom before MPI");
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool has_launcher() const override { return size_ > 1 || processes_launched() > 0; }

  // Up and down a binomial tree, so that MPI connects few pairs of PEs.
  void merge(std::span<std::byte> bytes) override {
    if (bytes.size() > INT_MAX) fail("cannot exchange ", Bytes{bytes.size()}, " through MPI");
    Exchange exchange;
    std::vector<std::byte> theirs(bytes.size());
    int distance = 1;
    for (; distance < size_ && (rank_ & distance) == 0; distance *= 2) {
      if (rank_ + distance >= size_) continue;
      exchange.receive(theirs, rank_ + distance);
      merge_into(bytes, theirs);
    }
    if (rank_ != 0) {
      exchange.send(bytes, rank_ - distance);
      exchange.receive(bytes, rank_ - distance);
    }
    while ((distance /= 2) > 0) {
      if (rank_ + distance < size_) exchange.send(bytes, rank_ + distance);
    }
  }

  [[noreturn]] void abort(int status) override { abort_job(status); }

  void finalized() override {
    set_shmem_running(false);
    if (!program_needs_mpi()) finalize_idle_mpi();
  }

  void restarted() override { set_shmem_running(true); }

  void exits(int status) override {
    if (!mpi_awaits_exit()) return;
    // If another process fails, the launcher may kill this one before exit() flushes.
    flush_output();
    if (status == 0) return finalize_idle_mpi();
    // The other processes would wait in MPI_Finalize for ever.
    have_launcher_end_job(status);
  }

  // MPICH's launcher would wait for that host for ever.
  void lost_host() override { have_launcher_end_job(EXIT_FAILURE); }

  bool is_profiled() const override { return profiler_awaits_finalize(); }

  bool can_quit() const override { return !program_needs_mpi() && !pes_have_failed(); }

 private:
  static void have_launcher_end_job(int status) {
    if (launcher_ends_job_at_failure) return;
    usleep(200'000);  // lets the launcher forward our output, which an abort would drop
    abort_job(status);
  }

  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

std::unique_ptr<Bootstrap> open_bootstrap() {
  // Started alone, MPI would spawn a daemon, look for ssh, and may warn of devices on stderr.
  if (!launched() && !mpi_is_running()) return std::make_unique<Alone>();
  return std::make_unique<MpiBootstrap>();
}

}  // namespace transom
