/* NVSHMEM 3's host library, loaded at run time. What is used of it is declared here, so that
 * building needs none of its files. */
#include <cuda.h>
#include <dlfcn.h>
#include <shmem.h>
#include <stdio.h>

#include "compare.h"

enum { with_unique_id = 1 << 3, is_initialized = 2, signal_set = 9 };

/* Each of its structures starts with a version and its size. In version 1 the GPU is that of the
 * current context. */
#define VERSION_1(type) ((1 << 16) + (int)sizeof(type))

struct unique_id {
  int version;
  char bytes[124];
};

struct id_arguments {
  int version;
  struct unique_id* id;
  int pe, pes;
};

struct arguments {
  int version;
  struct id_arguments by_id;
  char spare[96];
};

struct attributes {
  int version;
  void* communicator;
  struct arguments arguments;
};

_Static_assert(sizeof(struct attributes) == 144, "NVSHMEM fixes this size");

static void* handle;
static struct library nvshmem;
static CUstream stream;
static CUresult (*synchronize)(CUstream);
static void (*put_signal_on_stream)(void* dest, const void* source, size_t size, uint64_t* word,
                                    uint64_t value, int operation, int pe, CUstream on);

static void* load(const char* file) {
  void* library = dlopen(file, RTLD_NOW);
  if (library == NULL) die("cannot load %s", dlerror());
  return library;
}

static void* find(const char* name) {
  void* symbol = dlsym(handle, name);
  if (symbol == NULL) die("this NVSHMEM lacks %s; set NVSHMEM_HOME to a newer one", name);
  return symbol;
}

/* The host has no other put with a signal. */
static void put_signal(void* dest, const void* source, size_t size, int pe) {
  put_signal_on_stream(dest, source, size, nvshmem.signal, size, signal_set, pe, stream);
  if (synchronize(stream) != CUDA_SUCCESS) die("NVSHMEM's put with a signal failed on its stream");
}

static void find_calls(void) {
  nvshmem = (struct library){.allocate = find("nvshmem_malloc"),
                             .free = find("nvshmem_free"),
                             .put = find("nvshmem_putmem"),
                             .get = find("nvshmem_getmem"),
                             .put_nbi = find("nvshmem_putmem_nbi"),
                             .get_nbi = find("nvshmem_getmem_nbi"),
                             .iput64 = find("nvshmem_iput64"),
                             .put_signal = put_signal,
                             .quiet = find("nvshmem_quiet"),
                             .barrier = find("nvshmem_barrier_all")};
  put_signal_on_stream = find("nvshmemx_putmem_signal_on_stream");
}

/* Transom carries the job's id, so NVSHMEM needs no launcher. */
static void initialize(void) {
  static struct unique_id id = {VERSION_1(struct unique_id), {0}};
  int (*get_id)(struct unique_id*) = find("nvshmemx_get_uniqueid");
  int (*start)(unsigned, struct attributes*) = find("nvshmemx_hostlib_init_attr");
  int (*status)(void) = find("nvshmemx_init_status");
  const char* cure = "set NVSHMEM_DEBUG=INFO to learn why";
  if (shmem_my_pe() == 0 && get_id(&id) != 0) die("NVSHMEM makes no id for the job; %s", cure);
  shmem_barrier_all();
  if (shmem_my_pe() != 0) shmem_getmem(&id, &id, sizeof id, 0);
  shmem_barrier_all();
  const struct id_arguments by_id = {VERSION_1(struct id_arguments), &id, shmem_my_pe(),
                                     shmem_n_pes()};
  struct attributes attributes = {
      VERSION_1(struct attributes), NULL, {VERSION_1(struct arguments), by_id, {0}}};
  if (start(with_unique_id, &attributes) != 0 || status() < is_initialized) {
    die("NVSHMEM does not start; %s", cure);
  }
}

const struct library* start_nvshmem(const char* file) {
  handle = load(file);
  find_calls();
  void (*get_version)(int*, int*, int*) = find("nvshmemx_vendor_get_version_info");
  int version[3] = {0};
  get_version(&version[0], &version[1], &version[2]);
  if (shmem_my_pe() == 0) printf("NVSHMEM %d.%d.%d\n", version[0], version[1], version[2]);
  initialize();
  nvshmem.signal = nvshmem.allocate(sizeof(uint64_t));
  void* driver = load("libcuda.so.1");
  CUresult (*create_stream)(CUstream*, unsigned) = dlsym(driver, "cuStreamCreate");
  synchronize = dlsym(driver, "cuStreamSynchronize");
  if (nvshmem.signal == NULL || create_stream(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) {
    die("the GPU has no room for NVSHMEM's signal and stream; stop other programs on it");
  }
  return &nvshmem;
}

void end_nvshmem(void) {
  void (*finalize)(void) = find("nvshmemx_hostlib_finalize");
  nvshmem.free(nvshmem.signal);
  finalize();
}
