/* Transom's extensions to OpenSHMEM. None is collective, and any thread may call them. */
#ifndef TRANSOM_SHMEMX_H
#define TRANSOM_SHMEMX_H

/* NOLINTBEGIN: this is C. */

#include "shmem.h"

/* Flags of shmemx_buffer_register. With neither, TRANSOM_REGISTRATION decides. */
#define SHMEMX_REGISTER_PINNED (1L << 0)
#define SHMEMX_REGISTER_ON_DEMAND (1L << 1)

/* Answers of shmemx_query_grant. */
#define SHMEMX_GRANT_NONE 0      /* not registered, or no RDMA device is in use */
#define SHMEMX_GRANT_PINNED 1    /* registered, and locked in memory */
#define SHMEMX_GRANT_ON_DEMAND 2 /* registered; the device faults pages in */
#define SHMEMX_GRANT_STAGED 3    /* symmetric, but reached through staging buffers */

#ifdef __cplusplus
extern "C" {
#endif

/* Registers private memory, so that puts from it and gets into it need no copy. It must stay
 * mapped until it is released. Returns 0, or prints the reason and returns nonzero. */
TRANSOM_API int shmemx_buffer_register(void* buffer, size_t size, long flags);

/* `buffer` is the start of a registered buffer. Returns as shmemx_buffer_register does. */
TRANSOM_API int shmemx_buffer_release(void* buffer);

/* How the RDMA device reaches any address of this PE. */
TRANSOM_API int shmemx_query_grant(const void* address);

/* Reads a counter that TRANSOM_STATS prints. Returns nonzero, and leaves `value` alone, if there
 * is none of that name or TRANSOM_STATS is off. */
TRANSOM_API int shmemx_query_counter(const char* name, uint64_t* value);

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif
