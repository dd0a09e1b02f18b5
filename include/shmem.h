/* OpenSHMEM 1.6, as Transom implements it. The constants and types are here, and the functions in
 * transom/functions.h. */
#ifndef TRANSOM_SHMEM_H
#define TRANSOM_SHMEM_H

/* NOLINTBEGIN: this is C, and the specification chose the names. */

#include <stddef.h>
#include <stdint.h>

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 6
#define SHMEM_MAX_NAME_LEN 256
#define SHMEM_VENDOR_STRING "Transom"

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3

#define SHMEM_CMP_EQ 1
#define SHMEM_CMP_NE 2
#define SHMEM_CMP_GT 3
#define SHMEM_CMP_GE 4
#define SHMEM_CMP_LT 5
#define SHMEM_CMP_LE 6

#define SHMEM_SIGNAL_SET 0
#define SHMEM_SIGNAL_ADD 1

#define SHMEM_MALLOC_ATOMICS_REMOTE (1L << 0)
#define SHMEM_MALLOC_SIGNAL_REMOTE (1L << 1)

#define SHMEM_CTX_SERIALIZED (1L << 0)
#define SHMEM_CTX_PRIVATE (1L << 1)
#define SHMEM_CTX_NOSTORE (1L << 2)

#define SHMEM_CTX_SESSION_BATCH (1L << 0)
#define SHMEM_CTX_SESSION_TOTAL_OPS (1L << 0)

#define SHMEM_TEAM_NUM_CONTEXTS (1L << 0)

typedef struct transom_ctx* shmem_ctx_t;
typedef struct transom_team* shmem_team_t;

typedef struct {
  int num_contexts;
} shmem_team_config_t;

typedef struct {
  size_t total_ops;
} shmem_ctx_session_config_t;

/* The predefined handles are numbers, so that they can initialize a static variable. */
#ifdef __cplusplus
#define TRANSOM_HANDLE(type, number) (reinterpret_cast<type>(number))
#else
#define TRANSOM_HANDLE(type, number) ((type)number)
#endif

#define SHMEM_CTX_INVALID TRANSOM_HANDLE(shmem_ctx_t, 0)
#define SHMEM_CTX_DEFAULT TRANSOM_HANDLE(shmem_ctx_t, 1)

#define SHMEM_TEAM_INVALID TRANSOM_HANDLE(shmem_team_t, 0)
#define SHMEM_TEAM_WORLD TRANSOM_HANDLE(shmem_team_t, 1)
#define SHMEM_TEAM_SHARED TRANSOM_HANDLE(shmem_team_t, 2)

/* Deprecated: the work arrays of collectives on active sets. */
#define SHMEM_SYNC_VALUE 0L
#define SHMEM_SYNC_SIZE 160
#define SHMEM_BARRIER_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_BCAST_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_COLLECT_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALL_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALLS_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_MIN_WRKDATA_SIZE 16

/* Deprecated spellings. */
#define _SHMEM_MAJOR_VERSION SHMEM_MAJOR_VERSION
#define _SHMEM_MINOR_VERSION SHMEM_MINOR_VERSION
#define _SHMEM_MAX_NAME_LEN SHMEM_MAX_NAME_LEN
#define _SHMEM_VENDOR_STRING SHMEM_VENDOR_STRING
#define _SHMEM_CMP_EQ SHMEM_CMP_EQ
#define _SHMEM_CMP_NE SHMEM_CMP_NE
#define _SHMEM_CMP_GT SHMEM_CMP_GT
#define _SHMEM_CMP_GE SHMEM_CMP_GE
#define _SHMEM_CMP_LT SHMEM_CMP_LT
#define _SHMEM_CMP_LE SHMEM_CMP_LE
#define _SHMEM_SYNC_VALUE SHMEM_SYNC_VALUE
#define _SHMEM_BARRIER_SYNC_SIZE SHMEM_BARRIER_SYNC_SIZE
#define _SHMEM_BCAST_SYNC_SIZE SHMEM_BCAST_SYNC_SIZE
#define _SHMEM_REDUCE_SYNC_SIZE SHMEM_REDUCE_SYNC_SIZE
#define _SHMEM_COLLECT_SYNC_SIZE SHMEM_COLLECT_SYNC_SIZE
#define _SHMEM_REDUCE_MIN_WRKDATA_SIZE SHMEM_REDUCE_MIN_WRKDATA_SIZE

/* C++ has these types as an extension. <complex.h> stays out, since it takes the name I. */
__extension__ typedef float _Complex transom_complexf_t;
__extension__ typedef double _Complex transom_complexd_t;
__extension__ typedef long double _Complex transom_complexld_t;

/* noplt saves a jump, which is a good part of a put within a host. */
#if defined(__has_attribute)
#if __has_attribute(__noplt__)
#define TRANSOM_API __attribute__((__visibility__("default"), __noplt__))
#endif
#endif
#ifndef TRANSOM_API
#define TRANSOM_API __attribute__((__visibility__("default")))
#endif
/* An overload is inlined even without -O, so that a profile or an error names its caller's line. */
#define TRANSOM_INLINE inline __attribute__((__always_inline__))
#define TRANSOM_NORETURN __attribute__((__noreturn__))

#include "transom/functions.h"
#include "transom/shmem4py.h"

/* Another OpenSHMEM's library would link, and misread the constants above. So a call that starts
 * OpenSHMEM first calls a function that only Transom has. A program that makes no such call gets no
 * reference, and a profiler may still define these names. */
#ifdef __cplusplus
extern "C" {
#endif
TRANSOM_API void transom_shmem_h_needs_libtransom(void);
TRANSOM_API void transom_init(void) __asm__("shmem_init");
TRANSOM_API int transom_init_thread(int, int*) __asm__("shmem_init_thread");
TRANSOM_API void transom_start_pes(int) __asm__("start_pes");
#ifdef __cplusplus
}
#endif

#ifdef __clang__
/* Clang lets no C++ program redefine an inline function, so it gets overloads. Their condition
 * holds only in a call, which leaves the name's type and address to the library's function. */
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
extern int transom_no_constant;
#define TRANSOM_START                                                   \
  static __inline__ __attribute__((__always_inline__, __overloadable__, \
                                   __enable_if__(!__builtin_constant_p(transom_no_constant), "")))
#else
#define TRANSOM_START extern __inline__ __attribute__((__always_inline__, __gnu_inline__))
#endif
TRANSOM_START void shmem_init(void) {
  transom_shmem_h_needs_libtransom();
  transom_init();
}
TRANSOM_START int shmem_init_thread(int requested, int* provided) {
  transom_shmem_h_needs_libtransom();
  return transom_init_thread(requested, provided);
}
TRANSOM_START void start_pes(int npes) {
  transom_shmem_h_needs_libtransom();
  transom_start_pes(npes);
}
#ifdef __clang__
#pragma clang diagnostic pop
#endif

#if defined(__cplusplus)
#include "transom/elements.h"
#include "transom/overloads.h"
#include "transom/templates.h"
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define TRANSOM_FIRST(...) TRANSOM_FIRST_OF(__VA_ARGS__, 0)
#define TRANSOM_FIRST_OF(first, ...) first
#define TRANSOM_SECOND(...) TRANSOM_SECOND_OF(__VA_ARGS__, 0, 0)
#define TRANSOM_SECOND_OF(first, second, ...) second
#include "transom/generics.h"
#endif

/* NOLINTEND */

#endif
