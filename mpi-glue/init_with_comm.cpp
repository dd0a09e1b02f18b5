// The C function of shmemx_mpi.h.
#include <shmemx_mpi.h>

#include "api/boundary.h"
#include "base/error.h"
#include "base/log.h"
#include "debug/call_stack.h"
#include "mpi_bootstrap.h"
#include "mpi_lifetime.h"

namespace transom {
namespace {

void check_communicator(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) {
    fail("the communicator is MPI_COMM_NULL, so this rank is not in it; call this only on its ",
         "ranks");
  }
  int joins_two_groups = 0;
  PMPI_Comm_test_inter(comm, &joins_two_groups);
  if (joins_two_groups != 0) {
    fail("the communicator is an intercommunicator, whose ranks are not unique; pass the result ",
         "of MPI_Intercomm_merge, or the communicator of one side");
  }
}

ThreadLevel level_like_mpi() {
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE ? ThreadLevel::multiple : ThreadLevel::serialized;
}

}  // namespace
}  // namespace transom

int pshmemx_init_with_comm(MPI_Comm comm) {
  using namespace transom;
  constexpr const char* call = "shmemx_init_with_comm";
  return api::guarded_any_time(call, [&] {
    try {
      use_programs_mpi();
      check_communicator(comm);
    } catch (const Error& error) {
      log_line(no_pe, concat(call, ": ", error.what(), CallStack().called_at()));
      return 1;
    }
    return initialize_among(call, level_like_mpi(), open_bootstrap(comm)) ? 0 : 1;
  });
}
TRANSOM_ALIAS(shmemx_init_with_comm);

// For the shmem module. Open MPI converts a handle only while it runs, and otherwise the C function
// says what is wrong.
#pragma GCC visibility push(default)
extern "C" int pshmemx_f_init_with_comm(MPI_Fint comm) {
  return pshmemx_init_with_comm(transom::mpi_is_running() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL);
}
TRANSOM_ALIAS(shmemx_f_init_with_comm);
#pragma GCC visibility pop
