// The collectives that only move data, for arrays of which at least one is GPU memory. They use
// nothing but puts, gets and rounds, so each transfer takes the best route that it has.
#pragma once

#include "collective/collective.h"

namespace transom {

Async<> broadcast_on_gpu(Group& group, Address dest, Address source, size_t size, int root,
                         RootDest root_dest);

Async<> alltoall_on_gpu(Group& group, Address dest, Address source, Spacing spacing);

}  // namespace transom
