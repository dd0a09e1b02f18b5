// Finds out whether the NICs of a job reach each other. An active port says nothing of the network
// behind it.
#pragma once

#include <span>

#include "bootstrap/bootstrap.h"
#include "route/directory.h"
#include "transport/rdma.h"

namespace transom {

// Collective. Each PE of `ring`, which has two or more, writes to the next. Throws JobError if
// one cannot.
void sound_ring(Bootstrap& bootstrap, const Directory& directory, Fabric* fabric,
                std::span<const int> ring);

}  // namespace transom
