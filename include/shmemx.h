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

/* A hint of shmem_malloc_with_hints: the block lies in the memory of this PE's GPU. It does not
 * count beside a hint that Transom does not know. */
#define SHMEMX_MALLOC_CUDA (1L << 16)

/* An option of shmem_ctx_create and shmem_team_create_ctx: operations that fail leave a status in
 * the context. From its first use until shmem_finalize, this PE outlives peers that fail. */
#define SHMEMX_CTX_RETURN_ERRORS (1L << 16)

/* Answers of shmemx_ctx_take_error. A PE that outlives its peers also gets the first from the
 * collectives that have a result, on a team with a failed member. Members that have yet to hear of
 * the failure may still use that call's arrays, until they synchronise on a team that is whole. */
#define SHMEMX_ERR_PE_FAILED 2 /* it is dead, silent or cut off, and stays so */
#define SHMEMX_ERR_TRANSFER 3  /* it is alive, but a transfer could not be done */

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

/* For a context that returns errors. While it lives, a peer that does not answer this PE for
 * `seconds` (0.05 or more) is failed, for every context and every PE. With 0 it has no deadline. */
TRANSOM_API void shmemx_ctx_set_deadline(shmem_ctx_t ctx, double seconds);

/* Takes the context's first error since the last such call, or returns 0. It waits for nothing, so
 * call it after a blocking get, a fetching atomic or a quiet. Unless `pe` is NULL, an error leaves
 * its target there, numbered as in the context's team. */
TRANSOM_API int shmemx_ctx_take_error(shmem_ctx_t ctx, int* pe);

/* Returns how many PEs are known to have failed, and lists the first `room` of them in order. */
TRANSOM_API size_t shmemx_query_failed_pes(int* pes, size_t room);

/* Makes another PE a failed one. On return every key that it had of this PE is revoked,
 * and operations to it fail. It needs a context that returns errors to have been created. */
TRANSOM_API void shmemx_pe_cut_off(int pe);

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif
