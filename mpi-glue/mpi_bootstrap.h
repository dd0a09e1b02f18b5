// The bootstrap over a communicator of the program's.
#pragma once

#include <mpi.h>

#include "bootstrap/bootstrap.h"

namespace transom {

// It is not collective. MPI must run, and `communicator` must last until the first merge.
std::unique_ptr<Bootstrap> open_bootstrap(MPI_Comm communicator);

}  // namespace transom
