/* Checks 3 and 4: memory that two processes share, on the GPU and on the host. */
#include <sys/resource.h>
#include <unistd.h>

#include "probe.h"

/* These bytes lie across the border of two pieces. */
enum { span = 8 * KiB, span_start = piece_size - span / 2 };

static char* reserve_whole_gpu(void) {
  size_t size = 0;
  CUDA(cuDeviceTotalMem, &size, device);
  return reserve(size / piece_size * piece_size);
}

static void own_two_pieces(int socket) {
  open_gpu();
  char* heap = reserve_whole_gpu();
  int descriptors[2];
  for (size_t i = 0; i < 2; ++i) commit(heap + i * piece_size, &descriptors[i]);
  fill(heap + span_start, span, 1);
  for (size_t i = 0; i < 2; ++i) tell(socket, descriptors[i]);
  hear(socket);
  confirm(holds(heap + span_start, span, 2), "the owner reads what the importer copied");
  tell(socket, -1);
}

static void import_two_pieces(void) {
  const struct peer owner = start_peer(own_two_pieces);
  open_gpu();
  commit(reserve_whole_gpu(), NULL);
  char* theirs = reserve_whole_gpu();
  note("the GPU's size is reserved twice");
  for (size_t i = 0; i < 2; ++i) attach(theirs + i * piece_size, hear(owner.socket));
  confirm(holds(theirs + span_start, span, 1), "the importer reads what the owner copied");
  fill(theirs + span_start, span, 2);
  tell(owner.socket, -1);
  hear(owner.socket);
  must(launch(find_kernel(load_kernels(), "increment"), stream, theirs + span_start, span),
       "cuLaunchKernel");
  confirm(holds(theirs + span_start, span, 3), "a kernel writes across both pieces");
}

static CUipcMemHandle* ipc_handle; /* in memory that both processes share */

static void own_block(int socket) {
  open_gpu();
  char* block = gpu_block(piece_size);
  fill(block, span, 1);
  CUDA(cuIpcGetMemHandle, ipc_handle, number_of(block));
  tell(socket, -1);
  hear(socket);
  confirm(holds(block, span, 2), "the owner reads what the importer copied");
  tell(socket, -1);
}

static void import_block(void) {
  (void)DRIVER(
      cuIpcGetMemHandle); /* if only the owner missed it, this part would count as failed */
  ipc_handle = (CUipcMemHandle*)shared_pages(sizeof *ipc_handle);
  const struct peer owner = start_peer(own_block);
  open_gpu();
  hear(owner.socket);
  CUdeviceptr block = 0;
  CUDA(cuIpcOpenMemHandle, &block, *ipc_handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  confirm(holds(pointer_to(block), span, 1), "the importer reads what the owner copied");
  fill(pointer_to(block), span, 2);
  CUDA(cuIpcCloseMemHandle, block);
  tell(owner.socket, -1);
  hear(owner.socket);
}

const struct check sharing_check = {
    "a process reserves the GPU's size for each heap, imported pieces whose handles are released "
    "work as one range, and cuIpc handles share a plain allocation",
    {{"descriptors", import_two_pieces, false}, {"cuIpc", import_block, false}}};

enum { host_size = 64 * MiB };
static char* host_heap;

static bool pins(const char* what, char* pages) {
  const double start = now();
  const CUresult result = DRIVER(cuMemHostRegister)(pages, host_size, CU_MEMHOSTREGISTER_PORTABLE);
  const double seconds = now() - start;
  expect(result == CUDA_SUCCESS, "%s: %s, %.0f ms for each GiB", what, explain(result),
         seconds * 1e3 * (1024.0 * MiB / host_size));
  return result == CUDA_SUCCESS;
}

static void pin_alias(const char* whose, int seed) {
  char* alias = alias_of(host_heap, host_size);
  if (!pins(whose, alias)) return;
  char* block = gpu_block(span);
  fill(block, span, seed);
  copy(alias + span_start, block, span);
  confirm(holds(host_heap + span_start, span, seed), "a copy into it shows in the original");
}

static void pin_as_neighbour(int socket) {
  open_gpu();
  pin_alias("the neighbour's alias", 1);
  tell(socket, -1);
  hear(socket);
}

static void pin_from_both(void) {
  host_heap = shared_pages(host_size);
  const struct peer neighbour = start_peer(pin_as_neighbour);
  open_gpu();
  hear(neighbour.socket);
  pin_alias("our alias", 2);
  pins("the original too", host_heap);
  end_peer(neighbour);
}

static void pin_under_limit(void) {
  const struct rlimit limit = {64 * KiB, 64 * KiB};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0) note("the limit is lower already");
  if (geteuid() == 0) note("root may be exempt");
  host_heap = shared_pages(host_size);
  open_gpu();
  pin_alias("an alias", 1);
}

const struct check pinning_check = {
    "each process can pin an alias of a shared memfd, whatever its memlock limit, and the program "
    "can still pin the original",
    {{"two processes", pin_from_both, false}, {"ulimit -l 64", pin_under_limit, false}}};
