/* The command line, and the rows of each group. A group is a job of its own, so that one failure
 * costs few rows. Two PEs share the first visible GPU.
 *
 *   put and get from 8 B to 64 MiB, GPU to GPU        beside cuMemcpyAsync and NVSHMEM
 *   the same with the host heap on one side           beside cuMemcpyAsync with pinned memory
 *   the same with a global or malloc's memory         beside cuMemcpyAsync with pageable memory
 *   put with signal, strided put, put and barrier     beside cuMemcpyAsync and NVSHMEM
 *   a put between host buffers, with a GPU heap       beside the same before there is one
 *   sum and broadcast; put and get over TCP           beside a copy to the host and back
 *
 * The first three kinds have two targets: 95% of the driver's bandwidth from 1 MiB up, and a put
 * of 8 bytes within 1 us of the driver's copy. Both sides of such a row are measured three times
 * in turn, and the best of each counts. NVSHMEM's signal is on a stream.
 */
#include <getopt.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compare.h"

static const char usage[] =
    "usage: launch -n 2 compare [--time US] [--most BYTES] [--nvshmem LIBRARY] GROUP\n"
    "  GROUP is gpu, heap, global, malloc, remote-heap, others, collectives, staged or host-puts.\n"
    "  NVSHMEM takes part in gpu and others. Run staged with TRANSOM_TRANSPORTS=tcp.\n";

#define TRANSFERS \
  { "put-latency", "get-latency", "put-bandwidth", "get-bandwidth" }

#define WITH_HOST \
  { 8, 64 * KiB, 256 * KiB, MiB, largest_size }

static const struct group groups[] = {
    {"gpu", gpu_heap, gpu_heap, TRANSFERS, {8, 64 * KiB, MiB, largest_size}, copy_with_targets},
    {"heap", host_heap, gpu_heap, TRANSFERS, WITH_HOST, copy_with_targets},
    {"global", global, gpu_heap, TRANSFERS, WITH_HOST, copy_with_targets},
    {"malloc", from_malloc, gpu_heap, TRANSFERS, WITH_HOST, copy_with_targets},
    {"remote-heap", gpu_heap, host_heap, TRANSFERS, WITH_HOST, copy_with_targets},
    {"others",
     gpu_heap,
     gpu_heap,
     {"put-signal", "strided-put", "put-barrier"},
     {8, 64 * KiB},
     plain_copy},
    {"collectives",
     gpu_heap,
     gpu_heap,
     {"reduce", "broadcast"},
     {64 * KiB, 16 * MiB},
     copy_through_host},
    {"staged",
     gpu_heap,
     gpu_heap,
     {"put-latency", "get-latency"},
     {64 * KiB, 16 * MiB},
     copy_through_host},
};

void refuse(const char* what, const char* value, const char* cure) {
  if (shmem_my_pe() == 0) fprintf(stderr, "compare: %s '%s'\n%s", what, value, cure);
  shmem_finalize();
  exit(2);
}

static const struct group* find_group(const char* name) {
  for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++) {
    if (strcmp(groups[i].name, name) == 0) return &groups[i];
  }
  refuse("unknown group", name, usage);
}

static long positive(const char* word) {
  char* end = NULL;
  const long number = strtol(word, &end, 10);
  if (*end != '\0' || number < 1) refuse("not a positive number:", word, usage);
  return number;
}

static void run_on_gpu(const struct group* group, struct settings settings, const char* nvshmem) {
  if (nvshmem != NULL && (group->local != group->remote || group->beside == copy_through_host)) {
    refuse("NVSHMEM has no part in", group->name, usage);
  }
  /* This leaves a context current, and keeps the GPU's opening out of the first row. */
  void* block = gpu_symmetric(1);
  if (block == NULL) die("there is no heap on a GPU; see transom-info gpus");
  if (nvshmem != NULL) settings.nvshmem = start_nvshmem(nvshmem);
  run_group(group, &settings);
  if (nvshmem != NULL) end_nvshmem();
  shmem_free(block);
}

int main(int argc, char** argv) {
  static const struct option options[] = {{"time", required_argument, NULL, 't'},
                                          {"most", required_argument, NULL, 'm'},
                                          {"nvshmem", required_argument, NULL, 'n'},
                                          {0}};
  setvbuf(stdout, NULL, _IOLBF, 0); /* a job that is killed keeps its rows */
  shmem_init();
  struct settings settings = {.seconds = 0.01, .most_bytes = largest_size};
  const char* nvshmem = NULL;
  opterr = 0;
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    switch (option) {
      case 't': settings.seconds = (double)positive(optarg) / 1e6; break;
      case 'm': settings.most_bytes = (size_t)positive(optarg); break;
      case 'n': nvshmem = optarg; break;
      default: refuse("unknown or incomplete option", argv[optind - 1], usage);
    }
  }
  if (optind != argc - 1 || shmem_n_pes() != 2)
    refuse("give two PEs and one group to", argv[0], usage);
  if (strcmp(argv[optind], "host-puts") == 0) {
    run_host_puts(&settings);
  } else {
    run_on_gpu(find_group(argv[optind]), settings, nvshmem);
  }
  shmem_finalize();
  return 0;
}
