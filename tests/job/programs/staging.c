/* A heap that the NIC cannot reach. These need verbs. */
#include <shmemx.h>
#include <signal.h>

#include "scenario.h"

enum { transfer = 1 << 20 };

static int filled_with(const char* bytes, char value) {
  return bytes[0] == value && memcmp(bytes, bytes + 1, transfer - 1) == 0;
}

static void use_the_far_end(const char* mebibytes) {
  shmem_init();
  const size_t size = (size_t)number(mebibytes) << 20;
  char* block = shmem_malloc(size);
  CHECK(block != NULL);
  char* end = block + size - transfer;
  CHECK(shmemx_query_grant(end) == SHMEMX_GRANT_STAGED);
  const char mark = (char)(shmem_my_pe() + 1);
  shmem_putmem(end, memset(block, mark, transfer), transfer, next_pe());
  shmem_barrier_all();
  CHECK(filled_with(end, (char)(previous_pe() + 1)));
  shmem_getmem(memset(block, 0, transfer), end, transfer, next_pe());
  CHECK(filled_with(block, mark));
  exchange();
  shmem_finalize();
}

static int leases_are_live(void) {
  uint64_t granted = 0;
  uint64_t revoked = 0;
  CHECK(shmemx_query_counter("leases_granted", &granted) == 0);
  CHECK(shmemx_query_counter("leases_revoked", &revoked) == 0);
  return granted > revoked;
}

static int process;
static pid_t stopped_peer;

static void resume_peer(int signal) {
  (void)signal;
  kill(stopped_peer, SIGCONT);
}

/* PE 1 stands still until PE 0 has been in shmem_finalize for a while. */
static void finalize_with_leases(const char* unused) {
  (void)unused;
  shmem_init();
  process = getpid();
  char* block = shmem_malloc(transfer);
  char* landing = malloc(transfer);
  CHECK(block != NULL && landing != NULL);
  memset(block, 7, transfer);
  shmem_barrier_all();
  const int first = shmem_my_pe() == 0;
  if (first) {
    shmem_getmem(landing, block, transfer, 1); /* makes the connections */
    stopped_peer = shmem_int_g(&process, 1);
    CHECK(kill(stopped_peer, SIGSTOP) == 0);
    shmem_getmem_nbi(memset(landing, 0, transfer), block, transfer, 1);
    while (!leases_are_live()) usleep(1000);
    signal(SIGALRM, resume_peer);
    ualarm(300000, 0);
  }
  shmem_finalize();
  if (first) CHECK(filled_with(landing, 7));
  free(landing);
}

const struct scenario staging_scenarios[] = {{"use_the_far_end", use_the_far_end},
                                             {"finalize_with_leases", finalize_with_leases},
                                             {NULL, NULL}};
