/* The arithmetic of the GPU's kernels, and where it is done. */
#include <math.h>

#include "cuda/double/controls.h"
#include "gpu.h"

enum { elements = 75, room = 16 * elements };

struct arrays {
  char *source, *dest;
};

static struct arrays on_gpu, on_host;

/* Some bits of the noise make NaNs, infinities and numbers so small that a GPU might drop them. */
static void use_noise(unsigned seed) {
  memcpy(on_host.source, pattern(seed + 7 * (unsigned)shmem_my_pe()), room);
}

/* Few of their sums or products overflow. */
#define USE_REALS(Real, has_odd_ones)                                                             \
  for (int i = 0; i < 2 * elements && (size_t)i < room / sizeof(Real); ++i) {                     \
    const Real odd[] = {(Real)NAN, (Real)INFINITY, (Real)-INFINITY, 0, (Real)-0.0, (Real)1e-40};  \
    const int which = shmem_my_pe() % 2 == 0 ? i % 7 : i / 7;                                     \
    ((Real*)on_host.source)[i] =                                                                  \
        (has_odd_ones) && which < 6 ? odd[which] : (Real)pattern((unsigned)shmem_my_pe())[i] / 7; \
  }

/* The same call on the host heap gives the bits to expect. */
#define COMPARE(name, Type, call)                                                                  \
  do {                                                                                             \
    copy(on_gpu.source, on_host.source, room);                                                     \
    fill(on_gpu.dest, room, 1);                                                                    \
    fill(on_host.dest, room, 1);                                                                   \
    shmem_sync_all();                                                                              \
    shmem_##name##_##call(SHMEM_TEAM_WORLD, (Type*)on_gpu.dest, (Type*)on_gpu.source, elements);   \
    shmem_##name##_##call(SHMEM_TEAM_WORLD, (Type*)on_host.dest, (Type*)on_host.source, elements); \
    EXPECT(equals(on_gpu.dest, on_host.dest, room), #name " " #call);                              \
  } while (0)

#define COMPARE_ARITHMETIC(name, Type) \
  COMPARE(name, Type, max_reduce);     \
  COMPARE(name, Type, min_reduce);     \
  COMPARE(name, Type, sum_reduce);     \
  COMPARE(name, Type, prod_reduce)

#define COMPARE_INTEGERS(bits)                    \
  use_noise(bits);                                \
  COMPARE_ARITHMETIC(int##bits, int##bits##_t);   \
  COMPARE_ARITHMETIC(uint##bits, uint##bits##_t); \
  COMPARE(int##bits, int##bits##_t, and_reduce);  \
  COMPARE(uint##bits, uint##bits##_t, or_reduce); \
  COMPARE(int##bits, int##bits##_t, xor_reduce);  \
  COMPARE(int##bits, int##bits##_t, sum_inscan);  \
  COMPARE(int##bits, int##bits##_t, sum_exscan)

static void compare_narrow_integers(void) {
  COMPARE_INTEGERS(8);
  COMPARE_INTEGERS(16);
}

static void compare_wide_integers(void) {
  COMPARE_INTEGERS(32);
  COMPARE_INTEGERS(64);
}

static void compare_reals(void) {
  use_noise(3);
  COMPARE_ARITHMETIC(float, float);
  COMPARE_ARITHMETIC(double, double);
  USE_REALS(float, true)
  COMPARE_ARITHMETIC(float, float);
  USE_REALS(double, true)
  COMPARE_ARITHMETIC(double, double);
  USE_REALS(long double, false)
  COMPARE(longdouble, long double, sum_reduce);
}

/* The parts are small integers, so a CPU that fuses a product with a sum gets the same. */
static void compare_complex(void) {
  for (int i = 0; i < 2 * elements; ++i)
    ((float*)on_host.source)[i] = pattern(2)[i + shmem_my_pe()];
  COMPARE(complexf, float _Complex, sum_reduce);
  COMPARE(complexf, float _Complex, prod_reduce);
  for (int i = 0; i < 2 * elements; ++i)
    ((double*)on_host.source)[i] = pattern(3)[i + shmem_my_pe()];
  COMPARE(complexd, double _Complex, sum_reduce);
  COMPARE(complexd, double _Complex, prod_reduce);
  /* C gives an infinity here, and the plain formula a NaN. */
  ((double*)on_host.source)[0] = shmem_my_pe() == 0 ? (double)INFINITY : 1;
  ((double*)on_host.source)[1] = shmem_my_pe() == 0 ? (double)INFINITY : 0;
  COMPARE(complexd, double _Complex, prod_reduce);
}

/* For two PEs: with more, the host's order of operands may differ. */
static void arithmetic(const char* unused) {
  (void)unused;
  shmem_init();
  on_gpu = (struct arrays){gpu_heap(room + 1), gpu_heap(room)};
  on_host = (struct arrays){shmem_malloc(room), shmem_malloc(room)};
  compare_narrow_integers();
  compare_wide_integers();
  compare_reals();
  compare_complex();
  ++on_gpu.source; /* a kernel would fault on it */
  COMPARE(int, int, sum_reduce);
  finish();
}

static long contribution(int pe, size_t at) { return (long)at * (pe + 1) + pe; }

/* Returns how many bytes went through host memory meanwhile, and in `pageable` the slow ones. */
static uint64_t sum_in_place(long* array, size_t count, uint64_t* pageable) {
  long* const values = malloc(count * sizeof *values);
  CHECK(values != NULL);
  for (size_t i = 0; i < count; ++i) values[i] = contribution(shmem_my_pe(), i);
  copy(array, values, count * sizeof *values);
  const uint64_t before = LOADED(cuda_double_host_bytes)();
  *pageable = LOADED(cuda_double_pageable_bytes)();
  shmem_sync_all();
  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, array, array, count) == 0);
  const uint64_t through_host = LOADED(cuda_double_host_bytes)() - before;
  *pageable = LOADED(cuda_double_pageable_bytes)() - *pageable;
  for (int pe = 0; pe < shmem_n_pes(); ++pe) {
    for (size_t i = 0; pe != shmem_my_pe() && i < count; ++i) values[i] += contribution(pe, i);
  }
  CHECK(equals(array, values, count * sizeof *values));
  free(values);
  return through_host;
}

/* The argument is a number of elements. */
static void large_sum(const char* count) {
  uint64_t pageable = 0;
  shmem_init();
  long* const array = (long*)gpu_heap((size_t)number(count) * sizeof *array);
  const uint64_t through_host = sum_in_place(array, (size_t)number(count), &pageable);
  printf("the sum %s\n", through_host == 0 ? "stayed on the GPUs"
                         : pageable == 0   ? "went through pinned memory"
                                           : "went through pageable memory");
  finish();
}

/* A kernel of PE 0 leaves no room for others until the reductions are over. */
static void full_gpu(const char* unused) {
  (void)unused;
  enum { count = 1000 };
  uint64_t pageable = 0;
  shmem_init();
  long* const array = (long*)gpu_heap(count * sizeof *array);
  LOADED(cuda_double_occupy)(shmem_my_pe() == 0);
  for (int round = 0; round < 2; ++round) {
    CHECK((sum_in_place(array, count, &pageable) > 0) == (shmem_my_pe() == 0));
  }
  LOADED(cuda_double_occupy)(0);
  sum_in_place(array, count, &pageable);
  CHECK(sum_in_place(array, count, &pageable) == 0);
  finish();
}

/* Such a kernel starts in the middle of a scan in place, which takes two launches. A launch that
 * was given up must change nothing when it runs at last. */
static void filled_meanwhile(const char* unused) {
  (void)unused;
  enum { count = 1000 };
  static long values[count], wanted[count];
  shmem_init();
  long* const array = (long*)gpu_heap(sizeof values);
  long* const other = (long*)gpu_heap(sizeof values);
  for (size_t i = 0; i < count; ++i) {
    values[i] = contribution(shmem_my_pe(), i);
    for (int pe = 0; pe < shmem_my_pe(); ++pe) wanted[i] += contribution(pe, i);
  }
  for (int launch = 1; launch <= 2; ++launch) {
    shmemx_req_h request;
    uint64_t pageable = 0;
    copy(array, values, sizeof values);
    LOADED(cuda_double_occupy_at_launch)(launch);
    shmemx_long_sum_exscan_nb(SHMEM_TEAM_WORLD, array, array, count, &request);
    shmemx_req_wait(&request);
    CHECK(equals(array, wanted, sizeof wanted));
    fill(array, sizeof values, 1);
    shmem_barrier_all();
    LOADED(cuda_double_occupy)(0);
    sum_in_place(other, count, &pageable);
    CHECK(sum_in_place(other, count, &pageable) == 0 && holds(array, sizeof values, 1));
  }
  finish();
}

const struct scenario reduction_scenarios[] = {{"arithmetic", arithmetic},
                                               {"large_sum", large_sum},
                                               {"full_gpu", full_gpu},
                                               {"filled_meanwhile", filled_meanwhile},
                                               {NULL, NULL}};
