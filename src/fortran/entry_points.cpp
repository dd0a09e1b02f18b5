// What the shmem module calls where it cannot call the C function. They are in every build, so a
// program may compile the module with a compiler of its own.
#include "api/collectives.h"
#include "api/signals.h"
#include "api/waits.h"
#include "fortran/transfers.h"

// Fortran needs a name for each type, even where one function serves them all.
#define TRANSOM_SAME_AS(first, name)                             \
  decltype(p##first) p##name __attribute__((alias("p" #first))); \
  decltype(p##first) name __attribute__((weak, alias("p" #first)))

using namespace transom;
using namespace transom::fortran;

#pragma GCC visibility push(default)
extern "C" {
// NOLINTBEGIN: the generator chose the names and the conversions.
#include "fortran/entry_points.inc"
// NOLINTEND
}
#pragma GCC visibility pop
