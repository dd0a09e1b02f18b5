/* The probe asks a CUDA driver whether it behaves as the library assumes. It uses no code of the
 * library, so that a difference is the driver's and not a bug of ours. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { KiB = 1 << 10, MiB = 1 << 20, piece_size = 2 * MiB };

/* Each part has a process of its own, so a crash or a missing call hides no other part. */
struct part {
  const char* name;
  void (*run)(void);
  bool may_fail; /* the library never does this: an error or a crash is only reported */
};

struct check {
  const char* assumption;
  struct part parts[6];
};

extern const struct check attributes_check, pointers_check, sharing_check, pinning_check,
    waiting_kernel_check, busy_driver_check, capture_check, teardown_check, early_return_check,
    odd_copies_check, failures_check, stream_words_check;

/* main.c. The first five add to the check's line, and `fail` and `lack` end the part. */
#define FORMAT(at) __attribute__((format(printf, at, (at) + 1)))
FORMAT(1) void note(const char* format, ...);
FORMAT(2) void expect(bool as_assumed, const char* format, ...);
void confirm(bool is_true, const char* statement);
FORMAT(1) _Noreturn void fail(const char* format, ...);
_Noreturn void lack(const char* what);
void entering(const char* call); /* to be named if the part crashes or hangs */
double now(void);
pid_t fork_child(void); /* which dies with its parent */

/* peer.c: a second process for a part, which must not have started the driver yet. A message is a
 * descriptor, or with -1 nothing. */
struct peer {
  pid_t pid;
  int socket;
};
extern bool is_peer;
struct peer start_peer(void (*run)(int socket));
void end_peer(struct peer peer); /* kills it, and waits */
void tell(int socket, int descriptor);
int hear(int socket);

/* driver.c. DRIVER(name) is a function of the driver, and CUDA calls one that must succeed. */
void* driver_symbol(const char* name);
bool driver_has(const char* name);
void must(CUresult result, const char* call);
const char* explain(CUresult result); /* the text lasts until the thread's next call */
#define QUOTED(name) #name
#define DRIVER(name) ((__typeof__(&name))driver_symbol(QUOTED(name)))
#define CUDA(name, ...) must(DRIVER(name)(__VA_ARGS__), QUOTED(name))

/* open_gpu sets these. The stream is non-blocking, as the library's are. */
extern CUdevice device;
extern CUcontext context;
extern CUstream stream;
void open_gpu(void);
void set_sync_memops(void);
CUresult ask_about_host_pointer(void);
int attribute(CUdevice_attribute which);
CUstream new_stream(void);
char* gpu_block(size_t size);
char* pinned_block(size_t size);
char* pageable_block(size_t size);
CUresult try_copy(void* to, const void* from, size_t size); /* and wait */
CUresult try_copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height); /* without a wait */
void copy(void* to, const void* from, size_t size);
void fill(void* block, size_t size, int seed);
bool holds(const void* block, size_t size, int seed);

/* heap.c: memory as the library makes it. */
CUmemAllocationProp piece_properties(void);
char* reserve(size_t size);
CUresult try_map(char* at, CUmemGenericAllocationHandle handle);
void commit(char* at, int* descriptor); /* exports the piece unless that is NULL */
void attach(char* at, int descriptor);
char* new_piece(void);
char* shared_pages(size_t size);
char* alias_of(char* pages, size_t size);

/* kernels.c */
extern const char kernels_ptx[];
struct echo_words {
  _Atomic uint64_t from_cpu;
  _Atomic uint64_t from_gpu;
};
CUmodule load_kernels(void);
CUfunction find_kernel(CUmodule module, const char* name);
CUresult launch(CUfunction kernel, CUstream on, const void* memory, uint64_t count);
CUresult launch_everywhere(CUfunction kernel, CUstream on, const void* memory, uint64_t count);
bool reaches(_Atomic uint64_t* word, uint64_t value); /* within a kernel's patience */

/* calls.c: the library's calls, for the checks that make them at a bad moment. */
struct call {
  const char* name;
  CUresult (*make)(void);
  void (*prepare)(void); /* before each, unless NULL */
  enum { copying, changing_memory, launching, other_call } kind;
};
extern const struct call calls[]; /* ends with a null name */
void set_up_calls(void);
CUresult copy_pageable(void);

static inline CUdeviceptr number_of(const void* pointer) { return (uintptr_t)pointer; }
static inline char* pointer_to(CUdeviceptr address) { return (char*)(uintptr_t)address; }
