/* Check 12: streams and kernels that wait on a word of the host heap, and answer in another. */
#include <stddef.h>
#include <unistd.h>

#include "probe.h"

/* The CPU uses the original pages, and the GPU a pinned alias. */
static struct echo_words* words;

static CUdeviceptr share_words(void) {
  open_gpu();
  words = (struct echo_words*)shared_pages(piece_size);
  char* alias = alias_of((char*)words, piece_size);
  CUDA(cuMemHostRegister, alias, piece_size,
       CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  CUdeviceptr address = 0;
  CUDA(cuMemHostGetDevicePointer, &address, alias, 0);
  return address;
}

static void queue_wait_and_answer(CUdeviceptr address) {
  CUDA(cuStreamWaitValue64, stream, address, 1, CU_STREAM_WAIT_VALUE_GEQ);
  CUDA(cuStreamWriteValue64, stream, address + offsetof(struct echo_words, from_gpu), 1,
       CU_STREAM_WRITE_VALUE_DEFAULT);
}

static void expect_wait_and_answer(void) {
  usleep(50000);
  confirm(words->from_gpu == 0, "the stream waits");
  const double start = now();
  words->from_cpu = 1;
  const bool answered = reaches(&words->from_gpu, 1);
  expect(answered, "%s after %.1f us", answered ? "it answers" : "no answer",
         (now() - start) * 1e6);
  CUDA(cuStreamSynchronize, stream);
}

static void on_stream(void) {
  queue_wait_and_answer(share_words());
  expect_wait_and_answer();
}

static void in_graph(void) {
  const CUdeviceptr address = share_words();
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  queue_wait_and_answer(address);
  CUDA(cuStreamEndCapture, stream, &graph);
  CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
  for (int replay = 0; replay < 2; ++replay) {
    words->from_cpu = 0;
    words->from_gpu = 0;
    CUDA(cuGraphLaunch, executable, stream);
    expect_wait_and_answer();
  }
}

static void with_kernel(void) {
  enum { rounds = 1000 };
  const CUdeviceptr address = share_words();
  must(launch(find_kernel(load_kernels(), "echo"), stream, pointer_to(address), rounds),
       "cuLaunchKernel");
  if (!reaches(&words->from_gpu, 1)) fail("no store of a kernel showed within 2 s");
  const double start = now();
  int done = 0;
  for (; done < rounds; ++done) {
    words->from_cpu = (uint64_t)done + 1;
    if (!reaches(&words->from_gpu, (uint64_t)done + 2)) break;
  }
  expect(done == rounds, "%d of %d round trips, %.2f us each", done, rounds,
         (now() - start) / rounds * 1e6);
  CUDA(cuStreamSynchronize, stream);
}

const struct check stream_words_check = {
    "nothing yet; operations on streams would need a stream, a graph and a kernel to wait on a "
    "pinned alias of a host word, and to write one",
    {{"stream", on_stream, false}, {"graph", in_graph, false}, {"kernel", with_kernel, false}}};
