/* What the parts of the double share. One lock guards all of it. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "controls.h"

enum { most_gpus = 8, page = 4096, gpu_page = 2 << 20, most_pitch = INT32_MAX };

struct CUctx_st {
  int device;
  unsigned flags;
  bool active;
  unsigned long long id; /* changes at a reset */
};

enum kind { reserved, mapped, allocated, managed, pinned, allocated_pinned };

struct range {
  enum kind kind;
  CUdeviceptr address;
  size_t size;
  char* bytes; /* where the contents really are */
  int device;
  unsigned access; /* a bit for each GPU that may use it */
  bool rdma;
  bool foreign; /* another process made it */
  int file;     /* what shares an allocation with other processes, or 0 */
  struct range* next;
  bool is_synchronous; /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
};

/* rules.c */
_Noreturn void breach(const char* function, const char* rule);
bool lacks(const char* feature);
long setting(const char* name, long otherwise);
bool fails(const char* function);
void spare_progress_thread(const char* function);
int lock(void);
void unlock(const int* unused);
extern size_t objects;
extern uint64_t set_up_calls;
extern bool has_fault;

#define REQUIRE(condition, rule) ((condition) ? (void)0 : breach(__func__, rule))
#define LOCK() const int locked __attribute__((cleanup(unlock), unused)) = lock()

/* The start of a driver call. */
#define ENTER()                                   \
  LOCK();                                         \
  spare_progress_thread(__func__);                \
  if (has_ended) return CUDA_ERROR_DEINITIALIZED; \
  REQUIRE(gpus > 0, "cuInit has not succeeded");  \
  if (fails(__func__)) return CUDA_ERROR_UNKNOWN

/* The start of a call that works in the current context. */
#define ENTER_CONTEXT()      \
  ENTER();                   \
  current_context(__func__); \
  if (has_fault) return CUDA_ERROR_ILLEGAL_ADDRESS

/* devices.c */
extern int gpus;
extern int first_visible; /* among the machine's */
extern bool has_ended;    /* its exit handler has run */
extern _Atomic int is_capturing;
void spare_capture(const char* function);
CUcontext current_context(const char* function); /* there must be one */
CUcontext primary_context(int device);
bool is_current_context_reset(void);

/* memory.c */
void add_range(struct range range);
void remove_range(const char* function, struct range* range);
struct range* overlapping(enum kind kind, CUdeviceptr address, size_t size);
struct range* device_range(CUdeviceptr address);
struct range* pinned_range(CUdeviceptr address, size_t size);
char* device_bytes(CUdeviceptr address, size_t size, unsigned access); /* NULL if there is a gap */
char* map_pages(size_t size, size_t alignment, int protection);
bool has_room(size_t size);
CUresult release(const char* function, struct range* range, CUdeviceptr address);

/* ipc.c */
void end_sharing(const char* function, const struct range* range);

/* modules.c */
struct launch;
void end_launch(struct launch* launch, bool perform);

/* streams.c */
void wait_for_kernels(const char* function); /* without the lock */
void complete_default_stream(int device);
bool copy_pending(CUdeviceptr address, size_t size);
void enqueue_launch(const char* function, CUstream stream, struct launch* launch);

static inline CUdeviceptr number_of(const void* pointer) { return (uintptr_t)pointer; }
static inline char* pointer_to(CUdeviceptr address) { return (char*)(uintptr_t)address; }

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static inline bool overlap(CUdeviceptr a, size_t a_size, CUdeviceptr b, size_t b_size) {
  return a < b + b_size && b < a + a_size;
}
