/* With PLUGIN a library that makes a put. Otherwise a program that loads it by a relative path, and
 * unloads it before the end. */
#include <dlfcn.h>
#include <shmem.h>
#include <unistd.h>

#include "check.h"

#ifdef PLUGIN
void put(long* word) { shmem_long_p(word, 1, 0); /* in the plugin */ }
#else
int main(void) {
  static long word;
  shmem_init();
  void* plugin = dlopen("./plugin.so", RTLD_NOW);
  CHECK(plugin != NULL && chdir("/") == 0);
  ((void (*)(long*))dlsym(plugin, "put"))(&word);
  CHECK(dlclose(plugin) == 0);
  shmem_finalize();
  return 0;
}
#endif
