/* A strict stand-in for the CUDA driver, found as libcuda.so.1 through LD_LIBRARY_PATH.
 *
 * The CPU faults on its device memory. A copy reads and writes nothing until its stream is
 * synchronized. A call that breaks a rule of cuda.h ends the process with status 86, so that no
 * fallback can hide it.
 *
 *   CUDA_DOUBLE_GPUS      how many there are (1)
 *   CUDA_VISIBLE_DEVICES  one of those, which is then the only one, as GPU 0
 *   CUDA_DOUBLE_MEMORY    MiB that a process may allocate (1024)
 *   CUDA_DOUBLE_ORDERING  CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING (0, none)
 *   CUDA_DOUBLE_LACKS     any of virtual-memory, descriptors, peer-access, rdma, dma-buf, flush and
 *                         odd-pitches
 *   CUDA_DOUBLE_FAIL      a function, without its _v2, that always fails
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces CUDA_DOUBLE_FAIL. The text must last; with "" nothing fails. */
void cuda_double_fail(const char* function);

/* Has cuStreamSynchronize block until this is called with 0, as it may behind a kernel. */
void cuda_double_block(int blocks);
int cuda_double_blocked_calls(void);

/* While another thread captures a graph, a call that could spoil it is a breach. */
void cuda_double_capture(int captures);

/* How often the driver has been asked what a pointer is. */
uint64_t cuda_double_pointer_queries(void);

/* How many streams, handles, allocations, reservations, mappings and pinned ranges there are. */
size_t cuda_double_objects(void);

/* The bytes that were copied from or into pageable memory, which a real driver does slowly. */
uint64_t cuda_double_pageable_bytes(void);

/* What a kernel of the current context finds at a device address. */
void* cuda_double_kernel_view(const void* address, size_t size);

/* What a NIC finds at a device address, or in a dma-buf; NULL if it cannot reach that. */
void* cuda_double_peer_memory(const void* address, size_t size);
void* cuda_double_dma_buf(int descriptor, uint64_t offset, size_t size);

/* Starts a kernel that polls a word. It sees what a NIC wrote there only after a flush. */
void cuda_double_start_polling(const void* word);
uint64_t cuda_double_stop_polling(void);

#ifdef __cplusplus
}
#endif
