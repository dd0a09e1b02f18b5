/* Does one thing to its global variables, which a macro chooses, that would go wrong if they were
 * shared with other PEs. Then it checks that they are still symmetric. */
#include <shmem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

enum { page = 1 << 16 };

static _Alignas(page) char pages[2 * page];

#if defined(FORK)

static void act(void) {
  const pid_t child = fork();
  if (child == 0) _exit(pages[0]++);
  CHECK(status_of(child) == 0 && pages[0] == 0);
}

#elif defined(DISCARD)

static void act(void) {
  pages[0] = 1;
  CHECK(madvise(pages, page, MADV_DONTNEED) == 0 && pages[0] == 0);
}

#elif defined(REMAP)

static void act(void) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  CHECK(mmap(pages, page, PROT_READ | PROT_WRITE, flags, -1, 0) == pages);
}

#elif defined(GUARD)

static void act(void) {
  CHECK(mprotect(pages, page, PROT_NONE) == 0);
  const pid_t child = unseen_fork();
  if (child == 0) _exit(pages[page]);
  CHECK(status_of(child) == 0);
}

#elif defined(STATIC_STACK)

static void fork_here(void) {
  volatile int local = 1;
  const pid_t child = unseen_fork();
  if (child == 0) _exit(local = 0);
  CHECK(status_of(child) == 0 && local == 1);
}

static void act(void) {
  ucontext_t back;
  ucontext_t coroutine;
  CHECK(getcontext(&coroutine) == 0);
  coroutine.uc_stack = (stack_t){.ss_sp = pages, .ss_size = sizeof pages};
  coroutine.uc_link = &back;
  makecontext(&coroutine, fork_here, 0);
  CHECK(swapcontext(&back, &coroutine) == 0);
}

#elif defined(ALLOCATOR)

extern void* __libc_malloc(size_t size);

void* malloc(size_t size) {
  __atomic_store_n(pages, 1, __ATOMIC_RELAXED);
  return __libc_malloc(size);
}

static void act(void) { CHECK(pages[0] == 1); }

#else

static void act(void) { pages[0] = 1; }

#endif

int main(int argc, char** argv) {
  static long word;
  if (argc > 1 && strcmp(argv[1], "early") == 0) act();
  shmem_init();
  act();
  shmem_long_p(&word, 1 + shmem_my_pe(), 1 - shmem_my_pe());
  shmem_barrier_all();
  CHECK(word == 2 - shmem_my_pe());
  shmem_finalize();
  return 0;
}
