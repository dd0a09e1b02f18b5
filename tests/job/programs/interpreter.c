/* Loads bindings as Python would: interpreter SHMEM_LIBRARY MPI_BINDING STEPS. A letter is a step:
 *   B     loads the binding of MPI, which is otherwise loaded at its first use
 *   M     MPI_Init
 *   Q     the same, unless MPI is running
 *   m     MPI_Finalize, if the binding started MPI
 *   u     an MPI collective
 *   S, s  shmem_init, shmem_finalize
 *   X     _exit(0)
 *   g     shmem_global_exit(0) */
#include <dlfcn.h>

#include "check.h"

static void* find(const char* path, const char* name) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  CHECK(library != NULL);
  void* function = dlsym(library, name);
  CHECK(function != NULL);
  return function;
}

static void call(const char* path, const char* name) { ((void (*)(void))find(path, name))(); }

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const char* shmem = argv[1];
  const char* mpi = argv[2];
  for (const char* step = argv[3]; *step != '\0'; ++step) {
    switch (*step) {
      case 'B': find(mpi, "start"); break;
      case 'M': call(mpi, "start"); break;
      case 'Q': call(mpi, "start_if_needed"); break;
      case 'm': call(mpi, "end"); break;
      case 'u': call(mpi, "use"); break;
      case 'S': call(shmem, "shmem_init"); break;
      case 's': call(shmem, "shmem_finalize"); break;
      case 'X': _exit(0);
      default: CHECK(*step == 'g'); ((void (*)(int))find(shmem, "shmem_global_exit"))(0);
    }
  }
  return 0;
}
