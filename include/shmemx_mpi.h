/* OpenSHMEM on some of an MPI program's ranks. It is apart from shmemx.h because it needs mpi.h. */
#ifndef TRANSOM_SHMEMX_MPI_H
#define TRANSOM_SHMEMX_MPI_H

#include <mpi.h>

#include "shmemx.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In place of shmem_init, and collective over `comm` alone, whose ranks become the PEs of the same
 * numbers. `comm` may be freed afterwards. The thread level is SHMEM_THREAD_MULTIPLE if MPI's is
 * MPI_THREAD_MULTIPLE, and otherwise SHMEM_THREAD_SERIALIZED; a nested call raises it only to that.
 * Returns 0; or nonzero, with the reason printed and nothing changed, if `comm` cannot be used. */
TRANSOM_API int shmemx_init_with_comm(MPI_Comm comm);
TRANSOM_API int pshmemx_init_with_comm(MPI_Comm comm);

#ifdef __cplusplus
}
#endif

#endif
