/* Transom's extensions to OpenSHMEM. Any thread may call them, and only those that say so are
 * collective. */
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

/* Each team collective has a nonblocking form, such as shmemx_long_sum_reduce_nb, whose last
 * parameter takes a request. Its arrays are in use until one of these two has completed that. */
typedef struct transom_request* shmemx_req_h;
#define SHMEMX_REQ_INVALID TRANSOM_HANDLE(shmemx_req_h, 0)

/* They return 0 once the collective is complete on this PE, or SHMEMX_ERR_PE_FAILED, and then set
 * the request to SHMEMX_REQ_INVALID. For that value they return -1. Until then a test returns 1. */
TRANSOM_API int shmemx_req_test(shmemx_req_h* request);
TRANSOM_API int shmemx_req_wait(shmemx_req_h* request);

/* A remote queue takes items of one size to a handler on the PE that they are pushed to. */
typedef struct transom_queue* shmemx_queue_t;
#define SHMEMX_QUEUE_INVALID TRANSOM_HANDLE(shmemx_queue_t, 0)

/* Gets `count` items side by side, in the order in which the team's PE `from_pe` pushed them. They
 * are aligned for any type, and last until it returns. Handlers run one at a time, inside their own
 * PE's pushes and drains. They may push, to any queue, but make no collective call. */
typedef void (*shmemx_queue_handler_t)(const void* items, size_t count, int from_pe, void* arg);

/* Collective over `team`, with one `item_size` of at most 1 MiB. Returns 0; or on every PE nonzero,
 * with the reason printed unless the team is SHMEM_TEAM_INVALID. */
TRANSOM_API int shmemx_queue_create(shmem_team_t team, size_t item_size,
                                    shmemx_queue_handler_t handler, void* arg,
                                    shmemx_queue_t* queue);

/* Copies the item for the team's `pe`. Outside a handler it may run handlers, and waits while that
 * PE is far behind with its own. */
TRANSOM_API void shmemx_queue_push(shmemx_queue_t queue, const void* item, int pe);

/* Collective. Returns once every item of the team's queues has been handled, those that handlers
 * pushed too. What a PE pushes to them after it returns is not handled in any PE's part of this
 * call. */
TRANSOM_API void shmemx_queue_drain(shmemx_queue_t queue);

/* Collective. It is a drain, after which the queue is gone. */
TRANSOM_API void shmemx_queue_destroy(shmemx_queue_t queue);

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

/* Grows with each start of OpenSHMEM, nested ones aside, and is 0 while it is not running. It is 1
 * only if this start is every PE's first. Blocks and handles from another generation are gone. It
 * may be called at any time. */
TRANSOM_API uint64_t shmemx_query_generation(void);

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

#include "transom/nonblocking.h"
#ifdef __cplusplus
#include "transom/nonblocking_templates.h"
#endif

/* NOLINTEND */

#endif
