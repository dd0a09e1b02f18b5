/* A library that starts a thread as it is loaded, as OpenBLAS does. */
#include <pthread.h>

#include "check.h"

static void* rest(void* unused) {
  pause();
  return unused;
}

__attribute__((constructor)) static void start_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, rest, NULL) == 0);
}
