/* Preloaded, this lets Soft-RoCE reach the double's device memory, as a NIC with GPUDirect would:
 * it registers the contents under the device's addresses. CUDA_DOUBLE_NIC is dma-buf or
 * peer-memory. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "controls.h"

static int offers(const char* way) {
  const char* offered = getenv("CUDA_DOUBLE_NIC");
  return offered != NULL && strcmp(offered, way) == 0;
}

/* `shown` is what libibverbs would leave in the region's addr. */
static struct ibv_mr* register_as(struct ibv_pd* pd, void* bytes, size_t length, uint64_t iova,
                                  unsigned access, uintptr_t shown) {
  __typeof__(&ibv_reg_mr_iova2) real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
  struct ibv_mr* region = real(pd, bytes, length, iova, access);
  if (region != NULL) region->addr = (void*)shown;
  return region;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned int access) {
  void* bytes = offers("peer-memory") ? cuda_double_peer_memory(addr, length) : NULL;
  return register_as(pd, bytes != NULL ? bytes : addr, length, iova, access, (uintptr_t)addr);
}

struct ibv_mr*(ibv_reg_mr)(struct ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access) {
  void* bytes = offers("dma-buf") ? cuda_double_dma_buf(fd, offset, length) : NULL;
  if (bytes != NULL) return register_as(pd, bytes, length, iova, (unsigned)access, offset);
  errno = EOPNOTSUPP;
  return NULL;
}
