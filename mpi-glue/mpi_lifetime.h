// MPI can start only once in a process, but both the program and OpenSHMEM may need it, in any
// order, and OpenSHMEM more than once. So whichever comes first starts it, and it ends at exit.
#pragma once

#include "base/owned.h"

namespace transom {

// Keeps MPI running. If the process exits while one of these lives, MPI is not finalized, and so
// the launcher ends the job.
class MpiUse : Immovable {
 public:
  // Starts MPI if need be. Throws if it has ended.
  MpiUse();
  ~MpiUse();

  // Whether this made MPI start, while the program's own MPI_Init would bypass us and fail.
  bool forestalls_program() const { return forestalls_program_; }

  // False in a forked child, and after an MPI_Finalize that bypassed us.
  static bool running();

 private:
  bool forestalls_program_ = false;
};

// Has the launcher end every process and return `status`.
[[noreturn]] void abort_job(int status);

}  // namespace transom
