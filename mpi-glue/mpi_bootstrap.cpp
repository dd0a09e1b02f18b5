// The bootstrap of the installed library. It calls PMPI_ names, so that a profiler sees only the
// program's own communication.
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/wait.h"
#include "bootstrap/alone.h"
#include "bootstrap/bootstrap.h"
#include "mpi_lifetime.h"
#include "topology/system_files.h"

namespace transom {
namespace {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(result, text.data(), &length);
  fail(call, " failed: ", text.data(), "; check that a plain MPI program runs on these hosts");
}

// Until the PEs watch each other, nothing tells one that is late from one that is lost. The first
// and the last PE speak, since either may be the one.
void tell_of_delay(Clock::duration waited) {
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank != 0 && rank != size - 1) return;
  log_line(rank,
           concat(current_call, " has waited ", Seconds{waited},
                  " for the other PEs, and waits on; one may not have called it yet, or be "
                  "stopped, or its host may be silent, or MPI's network may drop large packets"));
}

// One exchange's wait. MPI's own may spin, which costs a time slice per step when PEs outnumber
// cores, and a whole core for as long as a PE is late.
class Exchange {
 public:
  void finish(MPI_Request request, const char* call) {
    using namespace std::chrono_literals;
    // The default, since the first exchanges come before the settings are read.
    const std::chrono::seconds patience(Settings().peer_timeout);
    for (int done = 0;;) {
      check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), call);
      if (done != 0) return;
      const auto waited = Clock::now() - start_;
      if (waited > patience && !std::exchange(told_, true)) tell_of_delay(patience);
      if (waited > 100ms) {
        std::this_thread::sleep_for(200us);
      } else {
        sched_yield();
      }
    }
  }

 private:
  Clock::time_point start_ = Clock::now();
  bool told_ = false;
};

// Apart from the program's messages. It is made at first use, so that a PE that fails alone can
// still open a bootstrap to end the job, and is kept until MPI ends.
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

// MPI learns of a launcher only through such variables.
bool launched() {
  static constexpr std::array prefixes{"PMI_",  "PMIX_RANK=", "OMPI_COMM_WORLD_", "SLURM_STEP_ID=",
                                       "ALPS_", "PALS_",      "FLUX_JOB_ID=",     "JSM_"};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    for (const char* prefix : prefixes) {
      if (std::string_view(*entry).starts_with(prefix)) return true;
    }
  }
  return false;
}

uint64_t launcher_says(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : leading_number(text).value_or(0);
}

// A process that starts MPI alone sets neither.
uint64_t processes_launched() {
  return std::max(launcher_says("PMI_SIZE"), launcher_says("OMPI_COMM_WORLD_SIZE"));
}

// Under another MPI's launcher each process takes itself for a whole job.
void check_launcher_matches() {
  const uint64_t started = processes_launched();
  if (started <= 1) return;
  fail("the launcher started ", started,
       " processes but MPI sees one, so it belongs to another MPI; start the job with oshrun");
}

class MpiBootstrap final : public Bootstrap {
 public:
  MpiBootstrap() {
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    PMPI_Comm_size(MPI_COMM_WORLD, &size_);
    if (size_ == 1) check_launcher_matches();
    if (rank_ == 0 && mpi_.forestalls_program()) {
      log_line(rank_,
               "OpenSHMEM has started MPI, so a later MPI_Init by this program will fail; call "
               "MPI_Init first and MPI_Finalize last, or in C link Transom before MPI");
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool has_launcher() const override { return size_ > 1 || processes_launched() > 0; }

  // By Bruck's doubling. Open MPI's MPI_Iallgather would connect every two PEs, for the whole job.
  void allgather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    if (all.size() > INT_MAX) fail("cannot exchange ", Bytes{all.size()}, " through MPI");
    const int block = static_cast<int>(mine.size());
    std::ranges::copy(mine, all.begin());  // until the end, the blocks start with ours
    Exchange exchange;
    for (int have = 1; have < size_; have *= 2) {
      const int count = std::min(have, size_ - have) * block;
      std::array<MPI_Request, 2> requests{};
      check(PMPI_Irecv(all.data() + ptrdiff_t{have} * block, count, MPI_BYTE,
                       (rank_ + have) % size_, 0, own_communicator(), requests.data()),
            "MPI_Irecv");
      check(PMPI_Isend(all.data(), count, MPI_BYTE, (rank_ + size_ - have) % size_, 0,
                       own_communicator(), &requests[1]),
            "MPI_Isend");
      for (const MPI_Request request : requests) exchange.finish(request, "MPI_Test");
    }
    std::rotate(all.begin(), all.end() - ptrdiff_t{rank_} * block, all.end());
  }

  [[noreturn]] void abort(int status) override { abort_job(status); }

 private:
  MpiUse mpi_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace

std::unique_ptr<Bootstrap> open_bootstrap() {
  // Started alone, MPI would spawn a daemon, look for ssh, and may warn of devices on stderr.
  if (!launched() && !MpiUse::running()) return std::make_unique<Alone>();
  return std::make_unique<MpiBootstrap>();
}

}  // namespace transom
