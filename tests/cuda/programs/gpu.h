/* What the scenarios share. They use only the public API and the driver's, so they run on a real
 * GPU as they do on the double. */
#pragma once

#include <cuda.h>
#include <shmem.h>
#include <shmemx.h>
#include <stdbool.h>

#include "job/programs/scenario.h"

enum { KiB = 1 << 10, MiB = 1 << 20, most_bytes = 6 * MiB };

/* Each ends with a null name. */
extern const struct scenario beside_scenarios[];
extern const struct scenario collective_scenarios[];
extern const struct scenario cost_scenarios[];
extern const struct scenario double_scenarios[];
extern const struct scenario gpudirect_scenarios[];
extern const struct scenario heap_scenarios[];
extern const struct scenario ordering_scenarios[];
extern const struct scenario reduction_scenarios[];
extern const struct scenario refusal_scenarios[];
extern const struct scenario setup_scenarios[];
extern const struct scenario transfer_scenarios[];
extern const struct scenario waiting_scenarios[];

/* driver.c. LOADED(name) is a function of the driver, or a control of the double. */
bool load_driver(void);
bool driver_is_loaded(void);
void* driver_symbol(const char* name); /* NULL if there is none */
#define QUOTED(name) #name
#define LOADED(name) ((__typeof__(&name))driver_symbol(QUOTED(name)))
#define CUDA(name, ...) CHECK(LOADED(name)(__VA_ARGS__) == CUDA_SUCCESS)

void use_gpu(int ordinal);
char* cuda_malloc(size_t size);
void cuda_free(void* block);
bool is_on_gpu(const void* address);

/* Between any kinds of memory, on a stream of the tests'. Only the main thread calls it. */
void copy(void* to, const void* from, size_t size);

/* Private host memory of 1 MiB, which only the driver can tell from a device buffer. */
char* mapped_buffer(void);

/* Collective, as is the last, which also expects that the library has left nothing behind. */
char* gpu_heap(size_t size);
void finish(void);

/* data.c. Bytes that differ with the seed and with any shift, `most_bytes` of them. */
const char* pattern(unsigned seed);
void fill(void* buffer, size_t size, unsigned seed);
bool equals(const void* buffer, const void* wanted, size_t size);
bool holds(const void* buffer, size_t size, unsigned seed);

/* Whether to run the next case. API_TEST_PERCENT leaves that share, the same on every PE. */
bool chosen(void);
uint64_t counter(const char* name);

/* As CHECK, and names the case. */
#define EXPECT(condition, ...)                                       \
  ((condition) ? (void)0                                             \
               : (fprintf(stderr, __VA_ARGS__), fputs(": ", stderr), \
                  check(0, __FILE__, __LINE__, #condition)))

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
