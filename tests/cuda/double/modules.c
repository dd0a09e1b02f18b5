/* Modules of PTX, and the launch of their kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx.h"

struct CUmod_st {
  CUfunction kernels;
  unsigned long long context_id;
  CUmodule next;
};

struct launch {
  CUfunction kernel;
  unsigned blocks, threads;
  char parameter[];
};

static CUmodule modules;
static int pending_launches;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER_CONTEXT();
  spare_capture(__func__);
  const char* path = getenv("CUDA_DOUBLE_PTX");
  if (path != NULL) {
    FILE* file = fopen(path, "w");
    REQUIRE(file != NULL && fputs(image, file) >= 0 && fclose(file) == 0, "cannot save the PTX");
  }
  *module = malloc(sizeof **module);
  REQUIRE(*module != NULL, "the host has no memory");
  **module = (struct CUmod_st){parse_ptx(image), current_context(__func__)->id, modules};
  modules = *module;
  ++objects;
  ++set_up_calls;
  return CUDA_SUCCESS;
}

/* A driver that loads lazily does so here. */
CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  ENTER_CONTEXT();
  CUfunction kernel = hmod->kernels;
  while (kernel != NULL && strcmp(kernel->title, name) != 0) kernel = kernel->next;
  if (kernel == NULL) return CUDA_ERROR_NOT_FOUND;
  kernel->context = current_context(__func__);
  *hfunc = kernel;
  ++set_up_calls;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
  ENTER_CONTEXT();
  CUmodule* link = &modules;
  while (*link != NULL && *link != hmod) link = &(*link)->next;
  REQUIRE(*link != NULL, "that is no module");
  REQUIRE(hmod->context_id == current_context(__func__)->id, "a reset has ended the module");
  REQUIRE(pending_launches == 0, "a kernel has yet to run");
  while (hmod->kernels != NULL) {
    CUfunction kernel = hmod->kernels;
    hmod->kernels = kernel->next;
    free(kernel);
  }
  *link = hmod->next;
  free(hmod);
  --objects;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void** kernelParams, void** extra) {
  ENTER_CONTEXT();
  REQUIRE(f->context == current_context(__func__), "the kernel's context is not current");
  REQUIRE(gridDimX > 0 && blockDimX > 0 && blockDimX <= 1024, "no GPU runs such a grid");
  REQUIRE(gridDimY == 1 && gridDimZ == 1 && blockDimY == 1 && blockDimZ == 1 &&
              sharedMemBytes == 0 && extra == NULL,
          "the double knows only one dimension, and no shared memory");
  struct launch* launch = malloc(sizeof *launch + f->parameter_size);
  REQUIRE(launch != NULL, "the host has no memory");
  launch->kernel = f;
  launch->blocks = gridDimX;
  launch->threads = blockDimX;
  memcpy(launch->parameter, kernelParams[0], f->parameter_size);
  ++pending_launches;
  enqueue_launch(__func__, hStream, launch);
  return CUDA_SUCCESS;
}

void end_launch(struct launch* launch, bool perform) {
  if (perform) run_threads(launch->kernel, launch->blocks, launch->threads, launch->parameter);
  free(launch);
  --pending_launches;
}
