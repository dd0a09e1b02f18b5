/* Every put and get, between every kind of local buffer and every kind of symmetric one. */
#include <sys/mman.h>

#include "gpu.h"

/* Every scenario pays for the global, whose pages a NIC pins. */
enum { room = 3 * MiB, global_room = 300 * KiB, guard = 64 };

struct buffer {
  const char* name;
  char* bytes;
};

/* With a width, it moves `count` blocks of `size` bytes; strides count elements of that width. */
struct shape {
  size_t size, count, width, to_stride, from_stride;
};

enum operation { put, put_nbi, put_signal, put_signal_nbi, get, get_nbi, operations };
static const char* const names[] = {"put", "put_nbi", "put_signal", "put_signal_nbi",
                                    "get", "get_nbi"};

/* On both sides of each size at which the library changes its ways, by default. */
static const size_t sizes[] = {1,
                               8,
                               61,
                               4 * KiB - 1,
                               4 * KiB,
                               8 * KiB + 1,
                               32 * KiB - 1,
                               32 * KiB,
                               256 * KiB - 1,
                               256 * KiB + 1,
                               MiB,
                               2 * MiB + 33};

static const struct shape strided[] = {{1, 100, 1, 3, 1},
                                       {4, 1000, 4, 1, 5},
                                       {8, 1, 8, 7, 9},
                                       {16, 300, 16, 2, 3},
                                       {8, 5000, 8, 1, 1},
                                       {40, 77, 8, 64, 128},
                                       {300 * KiB, 5, 4, 80 * KiB, 75 * KiB + 1}};

static uint64_t signal_word, signals;
static char global[global_room];
static char* wanted;

static void start_strided(bool puts, char* to, const char* from, struct shape s) {
  const ptrdiff_t dst = (ptrdiff_t)s.to_stride, sst = (ptrdiff_t)s.from_stride;
  if (s.size != s.width) {
    (s.width == 4 ? (puts ? shmem_ibput32 : shmem_ibget32)
                  : (puts ? shmem_ibput64 : shmem_ibget64))(to, from, dst, sst, s.size / s.width,
                                                            s.count, next_pe());
    return;
  }
  (s.width == 1   ? (puts ? shmem_iput8 : shmem_iget8)
   : s.width == 4 ? (puts ? shmem_iput32 : shmem_iget32)
   : s.width == 8 ? (puts ? shmem_iput64 : shmem_iget64)
                  : (puts ? shmem_iput128 : shmem_iget128))(to, from, dst, sst, s.count, next_pe());
}

static void start(enum operation operation, char* to, const char* from, struct shape shape) {
  if (shape.width != 0) {
    start_strided(operation == put, to, from, shape);
  } else if (operation == put_signal) {
    shmem_putmem_signal(to, from, shape.size, &signal_word, ++signals, SHMEM_SIGNAL_SET, next_pe());
  } else if (operation == put_signal_nbi) {
    ++signals;
    shmem_putmem_signal_nbi(to, from, shape.size, &signal_word, 1, SHMEM_SIGNAL_ADD, next_pe());
  } else {
    (operation == put       ? shmem_putmem
     : operation == put_nbi ? shmem_putmem_nbi
     : operation == get     ? shmem_getmem
                            : shmem_getmem_nbi)(to, from, shape.size, next_pe());
  }
}

/* Each PE works on the next. The data is looked at as soon as the operation promises it, and the
 * source is spoilt as soon as it is said to be free. */
static void run(enum operation operation, struct buffer local, struct buffer remote,
                struct shape shape) {
  static unsigned seed;
  if (!chosen()) return;
  seed += 17;
  const bool gets = operation >= get;
  const size_t skew = shape.width != 0 ? shape.width : seed % 8;
  char* const area = gets ? local.bytes : remote.bytes;
  char* const from = (gets ? remote.bytes : local.bytes) + (shape.width != 0 ? 0 : seed % 5);
  const size_t to_pitch = shape.to_stride * shape.width,
               from_pitch = shape.from_stride * shape.width;
  const size_t area_size = guard + skew + (shape.count - 1) * to_pitch + shape.size + guard;
  const size_t from_size = (shape.count - 1) * from_pitch + shape.size;

  if (remote.bytes == global && (gets ? from_size + 8 : area_size) > global_room) return;

  const char* sent = pattern(seed + 1 + (unsigned)(gets ? next_pe() : previous_pe()));
  memcpy(wanted, pattern(seed), area_size);
  for (size_t i = 0; i < shape.count; ++i) {
    memcpy(wanted + guard + skew + i * to_pitch, sent + i * from_pitch, shape.size);
  }
  fill(area, area_size, seed);
  fill(from, from_size, seed + 1 + (unsigned)shmem_my_pe());
  shmem_barrier_all();

  start(operation, area + guard + skew, from, shape);
  if (operation == put || operation == put_signal) fill(from, from_size, seed);
  if (operation == put || operation == put_nbi) shmem_barrier_all();
  if (operation == put_signal || operation == put_signal_nbi) {
    shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, signals);
  }
  if (operation == get_nbi) shmem_quiet();
  EXPECT(equals(area, wanted, area_size), "%s of %zu times %zu bytes, local %s, remote %s",
         names[operation], shape.count, shape.size, local.name, remote.name);
  shmem_barrier_all();
}

static void run_pair(struct buffer local, struct buffer remote) {
  if (!is_on_gpu(local.bytes) && !is_on_gpu(remote.bytes)) return;
  for (enum operation operation = put; operation < operations; ++operation) {
    for (size_t i = 0; i < LENGTH(sizes); ++i) {
      run(operation, local, remote, (struct shape){.size = sizes[i], .count = 1});
    }
  }
  for (size_t i = 0; i < LENGTH(strided); ++i) {
    run(put, local, remote, strided[i]);
    run(get, local, remote, strided[i]);
  }
}

static void pairings(const char* unused) {
  (void)unused;
  shmem_init();
  const struct buffer remotes[] = {
      {"GPU heap", gpu_heap(room)}, {"host heap", shmem_malloc(room)}, {"global", global}};
  wanted = malloc(room);
  char* const pool = cuda_malloc(3 * (size_t)room);
  char* const registered = pool + 2 * (size_t)room - 256;
  void* pinned = NULL;
  CUdeviceptr managed = 0;
  CUDA(cuMemAllocHost, &pinned, room);
  CUDA(cuMemAllocManaged, &managed, room, CU_MEM_ATTACH_GLOBAL);
  const bool is_registered = shmemx_buffer_register(registered, room, 0) == 0;
  const struct buffer locals[] = {{"GPU heap", gpu_heap(room)},
                                  {"host heap", shmem_malloc(room)},
                                  {"malloc", malloc(room)},
                                  {"cuMemAllocHost", pinned},
                                  {"cuMemAllocManaged", (char*)(uintptr_t)managed},
                                  {"inside a pool", pool + 4112},
                                  {"registered", registered}};
  for (size_t l = 0; l < LENGTH(locals); ++l) {
    for (size_t r = 0; r < LENGTH(remotes); ++r) run_pair(locals[l], remotes[r]);
  }
  if (is_registered) CHECK(shmemx_buffer_release(registered) == 0);
  free(locals[2].bytes);
  cuda_free(locals[4].bytes);
  cuda_free(pool);
  CUDA(cuMemFreeHost, pinned);
  finish();
}

/* Whatever the library learns of an address must not outlive the allocation. */
static void reused_address(const char* unused) {
  (void)unused;
  shmem_init();
  char* const remote = gpu_heap(room);
  uintptr_t previous = 0;
  static unsigned reuses, fewest_reuses;
  /* Any other mapping of the process may take the address that was freed. */
  for (unsigned round = 0; round < 5 || fewest_reuses == 0; ++round) {
    CHECK(round < 90);
    const size_t size = round == 0 ? 2 * MiB : 300 * KiB;
    char* const local = cuda_malloc(size);
    reuses += (uintptr_t)local == previous;
    previous = (uintptr_t)local;
    fill(local, size, round);
    shmem_putmem(remote, local, size, next_pe());
    shmem_barrier_all();
    CHECK(holds(remote, size, round));
    fill(local, size, 99);
    shmem_getmem(local, remote, size, next_pe());
    CHECK(holds(local, size, round));
    shmem_barrier_all();
    cuda_free(local);
    if (round % 2 == 0) continue;

    /* A real driver keeps its addresses, and then this lands elsewhere. */
    char* host = mmap(local, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(host != MAP_FAILED);
    shmem_getmem(host, remote, size, next_pe());
    CHECK(memcmp(host, pattern(round), size) == 0);
    munmap(host, size);
    shmem_uint_min_reduce(SHMEM_TEAM_WORLD, &fewest_reuses, &reuses, 1);
  }
  finish();
}

static void elements(const char* unused) {
  (void)unused;
  shmem_init();
  long* const words = (long*)gpu_heap(2 * sizeof(long));
  shmem_long_p(&words[0], 100 + shmem_my_pe(), next_pe());
  shmem_long_p(&words[1], 200 + shmem_my_pe(), shmem_my_pe());
  shmem_putmem(words, NULL, 0, next_pe());
  shmem_barrier_all();
  CHECK(equals(words, (long[]){100 + previous_pe(), 200 + shmem_my_pe()}, 2 * sizeof(long)));
  CHECK(shmem_long_g(&words[1], next_pe()) == 200 + next_pe());
  CHECK(shmem_long_g(&words[0], shmem_my_pe()) == 100 + previous_pe());
  finish();
}

static void add_item(const void* items, size_t count, int from, void* total) {
  (void)from;
  for (size_t i = 0; i < count; ++i) *(long*)total += ((const long*)items)[i];
}

/* The arrays and results that the CPU would read or write in place. */
static void use_as_arguments(char* local) {
  static long words[3];
  long* const values = (long*)local;
  int* const status = (int*)(local + 64);
  size_t* const indices = (size_t*)(local + 128);
  memcpy(words, (long[]){4, 5, 6}, sizeof words);
  copy(values, (long[]){4, 0, 6}, sizeof words);
  copy(status, (int[]){1, 0, 0}, 3 * sizeof *status);
  CHECK(shmem_long_test_some_vector(words, 3, indices, status, SHMEM_CMP_EQ, values) == 1);
  CHECK(equals(indices, (size_t[]){2}, sizeof *indices));
  CHECK(shmem_long_wait_until_some(words, 3, indices, status, SHMEM_CMP_GT, 0) == 2);
  CHECK(equals(indices, (size_t[]){1, 2}, 2 * sizeof *indices));
  shmem_barrier_all();

  shmem_long_atomic_fetch_add_nbi(&values[1], &words[1], 10, next_pe());
  shmem_barrier_all();
  CHECK(words[1] == 15 && equals(values, (long[]){4, 5, 6}, sizeof words));

  long total = 0;
  shmemx_queue_t queue = SHMEMX_QUEUE_INVALID;
  CHECK(shmemx_queue_create(SHMEM_TEAM_WORLD, sizeof total, add_item, &total, &queue) == 0);
  for (int i = 0; i < 3; ++i) shmemx_queue_push(queue, &values[i], next_pe());
  shmemx_queue_destroy(queue);
  CHECK(total == 15);
}

static void arguments(const char* unused) {
  (void)unused;
  shmem_init();
  use_as_arguments(gpu_heap(KiB));
  void* pinned = NULL;
  CUdeviceptr managed = 0;
  CUDA(cuMemAllocHost, &pinned, KiB);
  CUDA(cuMemAllocManaged, &managed, KiB, CU_MEM_ATTACH_GLOBAL);
  char* const others[] = {cuda_malloc(KiB), (char*)(uintptr_t)managed, pinned};
  for (size_t i = 0; i < LENGTH(others); ++i) use_as_arguments(others[i]);
  cuda_free(others[0]);
  cuda_free(others[1]);
  CUDA(cuMemFreeHost, pinned);
  finish();
}

const struct scenario transfer_scenarios[] = {{"pairings", pairings},
                                              {"reused_address", reused_address},
                                              {"elements", elements},
                                              {"arguments", arguments},
                                              {NULL, NULL}};
