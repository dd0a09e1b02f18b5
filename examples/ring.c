// A token goes round the PEs, and each adds its own number plus one. A put with signal hands it on:
// the signal arrives after the data, so whoever sees the signal can read the token.
//
//   oshcc ring.c -o ring && oshrun -n 4 ./ring
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>

enum { LAPS = 100 };

static long token;
static uint64_t arrivals;

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();

  for (uint64_t lap = 1; lap <= LAPS; lap++) {
    if (me != 0) shmem_signal_wait_until(&arrivals, SHMEM_CMP_EQ, lap);
    const long passed_on = token + me + 1;
    shmem_long_put_signal(&token, &passed_on, 1, &arrivals, lap, SHMEM_SIGNAL_SET, (me + 1) % pes);
    if (me == 0) shmem_signal_wait_until(&arrivals, SHMEM_CMP_EQ, lap);
  }

  const long expected = (long)LAPS * pes * (pes + 1) / 2;
  if (me == 0) printf("after %d laps of %d PEs the token is %ld\n", LAPS, pes, token);
  const int right = me != 0 || token == expected;
  shmem_finalize();
  return right ? 0 : 1;
}
