/* What every program of the job tests uses. */
#pragma once

#include <stdio.h>
#include <unistd.h>

#define CHECK(condition) check((condition) ? 1 : 0, __FILE__, __LINE__, #condition)

/* The status is one that neither the library nor a launcher gives. */
static inline void check(int holds, const char* file, int line, const char* text) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  _exit(42);
}
