/* The lock, the settings, breaches and failures on request. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "state.h"

enum { breached = 86 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char* failing;
size_t objects;
uint64_t set_up_calls;
bool has_fault;

int lock(void) { return pthread_mutex_lock(&mutex); }

void unlock(const int* unused) {
  (void)unused;
  pthread_mutex_unlock(&mutex);
}

void breach(const char* function, const char* rule) {
  fprintf(stderr, "cuda double: %s: %s\n", function, rule);
  _exit(breached);
}

void spare_progress_thread(const char* function) {
  static _Thread_local char name[16];
  if (name[0] == '\0') prctl(PR_GET_NAME, name);
  if (strcmp(name, "transom") == 0) breach(function, "it may block the progress thread");
}

bool lacks(const char* feature) {
  const char* list = getenv("CUDA_DOUBLE_LACKS");
  return list != NULL && strstr(list, feature) != NULL;
}

long setting(const char* name, long otherwise) {
  const char* text = getenv(name);
  return text == NULL ? otherwise : strtol(text, NULL, 10);
}

bool fails(const char* function) {
  if (failing == NULL) failing = getenv("CUDA_DOUBLE_FAIL");
  if (failing == NULL) failing = "";
  const size_t length = strcspn(function, "_");
  return strlen(failing) == length && strncmp(failing, function, length) == 0;
}

void cuda_double_fail(const char* function) {
  LOCK();
  failing = function;
}

void cuda_double_fault(void) {
  LOCK();
  has_fault = true;
}

uint64_t cuda_double_set_up_calls(void) {
  LOCK();
  return set_up_calls;
}

size_t cuda_double_objects(void) {
  LOCK();
  return objects;
}

CUresult cuGetErrorString(CUresult error, const char** pStr) {
  switch (error) {
    case CUDA_SUCCESS: *pStr = "no error"; break;
    case CUDA_ERROR_INVALID_VALUE: *pStr = "invalid argument"; break;
    case CUDA_ERROR_OUT_OF_MEMORY: *pStr = "out of memory"; break;
    case CUDA_ERROR_NO_DEVICE: *pStr = "no CUDA-capable device is detected"; break;
    case CUDA_ERROR_INVALID_DEVICE: *pStr = "invalid device ordinal"; break;
    case CUDA_ERROR_NOT_SUPPORTED: *pStr = "operation not supported"; break;
    case CUDA_ERROR_ILLEGAL_ADDRESS: *pStr = "illegal memory access"; break;
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED: *pStr = "no peer access"; break;
    case CUDA_ERROR_CONTEXT_IS_DESTROYED: *pStr = "context is destroyed"; break;
    case CUDA_ERROR_UNKNOWN: *pStr = "unknown error"; break;
    default: *pStr = NULL; return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}
