/* A strict stand-in for the CUDA driver, found as libcuda.so.1 through LD_LIBRARY_PATH.
 *
 * The CPU faults on its device memory. A copy or a kernel does nothing until its stream is
 * synchronized, and kernels are interpreted from their PTX. A call that breaks a rule of cuda.h
 * ends the process with status 86, so that no fallback can hide it. So does any call by the
 * library's progress thread.
 *
 *   CUDA_DOUBLE_GPUS      how many there are (1)
 *   CUDA_VISIBLE_DEVICES  one of those, which is then the only one, as GPU 0
 *   CUDA_DOUBLE_MEMORY    MiB that a process may allocate (1024)
 *   CUDA_DOUBLE_ORDERING  CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING (0, none)
 *   CUDA_DOUBLE_LACKS     any of virtual-memory, descriptors, peer-access, rdma, dma-buf, flush,
 *                         odd-pitches, buffer-flag (CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, as in a
 * pool), and hidden-gpus: a cgroup bars those that are not visible CUDA_DOUBLE_AT_ONCE   with 1, a
 * copy or a kernel is done when its call returns (0) CUDA_DOUBLE_PTX       a file in which to save
 * the module that is loaded CUDA_DOUBLE_FAIL      a function, without its _v2, that always fails
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces CUDA_DOUBLE_FAIL. The text must last; with "" nothing fails. */
void cuda_double_fail(const char* function);

/* As after a kernel's fault: from now on pointer queries and calls that need a context fail. */
void cuda_double_fault(void);

/* While a kernel of the program fills the GPU no other runs, and to wait for one is a breach. The
 * default stream stays busy. A call that pins, unpins, maps or unmaps blocks until the kernel ends,
 * and on the main thread that is a breach. */
void cuda_double_occupy(int occupies);

/* Such a kernel starts just ahead of that launch, where the next one is 1. */
void cuda_double_occupy_at_launch(int launch);

/* Has cuStreamSynchronize block until this is called with 0, as it may behind a kernel. */
void cuda_double_block(int blocks);
int cuda_double_blocked_calls(void);

/* While another thread captures a graph, a call that could spoil it is a breach. */
void cuda_double_capture(int captures);

/* How often the driver has been asked what a pointer is. */
uint64_t cuda_double_pointer_queries(void);

/* How many streams, handles, allocations, reservations, mappings and pinned ranges there are. */
size_t cuda_double_objects(void);

/* How many calls have made, loaded, pinned or freed something. Each may wait for kernels. */
uint64_t cuda_double_set_up_calls(void);

/* The bytes that were copied from or into host memory. */
uint64_t cuda_double_host_bytes(void);

/* The bytes that were copied from or into pageable memory, which a real driver does slowly. */
uint64_t cuda_double_pageable_bytes(void);

/* What a kernel of the current context finds at a device address. */
void* cuda_double_kernel_view(const void* address, size_t size);

/* What a NIC finds at a device address, or in a dma-buf; NULL if it cannot reach that. */
void* cuda_double_peer_memory(const void* address, size_t size);
void* cuda_double_dma_buf(int descriptor, uint64_t offset, size_t size);

/* Starts a kernel that polls a word. It sees what a NIC wrote there only after a flush, which
 * must be for all devices if the word is on another GPU. */
void cuda_double_start_polling(const void* word);
uint64_t cuda_double_stop_polling(void);
uint64_t cuda_double_flushes(void);

#ifdef __cplusplus
}
#endif
