/* Preloaded, it stands for another job that takes the host's memory while a heap grows: at the
 * first fallocate, /run/meminfo says that little is left. */
#include <sys/syscall.h>

#include "check.h"

int fallocate(int descriptor, int mode, off_t offset, off_t size) {
  FILE* memory = fopen("/run/meminfo", "r+");
  CHECK(memory != NULL);
  fputs("MemTotal: 1048576 kB\nMemAvailable: 0102400 kB\n", memory);
  CHECK(fclose(memory) == 0);
  return (int)syscall(SYS_fallocate, descriptor, mode, offset, size);
}
