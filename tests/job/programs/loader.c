/* Loads the library at run time, as Python would: loader PATH. */
#include <dlfcn.h>

#include "check.h"

static long global = -1;

static void* find(void* library, const char* name) {
  void* function = dlsym(library, name);
  CHECK(function != NULL);
  return function;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  CHECK(library != NULL);
  ((void (*)(void))find(library, "shmem_init"))();
  const int me = ((int (*)(void))find(library, "shmem_my_pe"))();
  const int pes = ((int (*)(void))find(library, "shmem_n_pes"))();
  ((void (*)(long*, long, int))find(library, "shmem_long_p"))(&global, me, (me + 1) % pes);
  ((void (*)(void))find(library, "shmem_finalize"))();
  CHECK(global == (me + pes - 1) % pes);
  printf("PE %d of %d\n", me, pes);
  CHECK(dlclose(library) == 0);
  return 0;
}
