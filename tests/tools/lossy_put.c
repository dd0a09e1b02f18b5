// Linked into transom-bench, it loses the last byte of each put.
#include <pshmem.h>
#include <shmem.h>

void shmem_putmem(void* dest, const void* source, size_t size, int pe) {
  pshmem_putmem(dest, source, size - 1, pe);
}
