// A language binding loads Transom by dlopen, which puts Transom's MPI_Init, _exit and the others
// behind the originals.
#pragma once

namespace transom {

bool transom_was_loaded_late();

// If so, has the program's libraries call Transom's definitions, as if they had been linked with
// it. A library that is loaded later gets those of MPI, and the others from the next call.
void put_definitions_first();

}  // namespace transom
