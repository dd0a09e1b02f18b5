// What holds for any driver: the double, and this machine's own if it has a GPU.
#include <filesystem>

#include "cuda/gpu_job.h"

namespace transom::test {
namespace {

class AnyDriver : public GpuJob, public testing::WithParamInterface<std::string> {
 protected:
  AnyDriver() : GpuJob(GetParam() == "double") {}
};

std::string lack_of_gpu() {
  constexpr int skipped = 77;
  return run_command({.words = {built_path("tests/cuda/scenario")}}).status == skipped ? "no GPU"
                                                                                       : "";
}

INSTANTIATE_TEST_SUITE_P(On, AnyDriver, testing::Values("double", "gpu"),
                         [](const auto& each) { return each.param; });
const Placement on_gpu("On/AnyDriver.*/gpu", {.obstacle = lack_of_gpu});

TEST_P(AnyDriver, EveryPairingOnOneHost) { passes(2, "pairings"); }
TEST_P(AnyDriver, EveryPairingOverTcp) { passes(2, "pairings", "TRANSOM_TRANSPORTS=tcp"); }
TEST_P(AnyDriver, PairingsWithItself) { passes_on_each(1, "pairings", some(10)); }

TEST_P(AnyDriver, PairingsInARing) {
  passes_on_each(3, "pairings", some(10) + " TRANSOM_QUEUE_DEPTH=1");
}

TEST_P(AnyDriver, SingleElements) { passes_on_each(2, "elements"); }
TEST_P(AnyDriver, ArraysAndResultsOfOtherCalls) { passes_on_each(2, "arguments"); }
TEST_P(AnyDriver, AnAddressIsUsedAgain) { passes_on_each(2, "reused_address"); }

TEST_P(AnyDriver, FencesOrderCopiesAndStores) { passes_on_each(2, "fences"); }
TEST_P(AnyDriver, TransfersEndWhileBothPesCompute) { passes_on_each(2, "progress"); }
TEST_P(AnyDriver, ThreadsWithoutACudaContext) { passes_on_each(2, "threads"); }

TEST_P(AnyDriver, TheHeapGrows) { passes_on_each(2, "growth"); }
TEST_P(AnyDriver, FreedMemoryGoesBack) { passes_on_each(2, "reuse"); }
TEST_P(AnyDriver, ReallocKeepsTheDataOnTheGpu) { passes_on_each(2, "realloc"); }
TEST_P(AnyDriver, TheLibraryStartsAgain) { passes_on_each(2, "second_life"); }

TEST_P(AnyDriver, ShmemPtrIsADevicePointer) {
  passes(3, "pointers");
  passes(2, "pointers apart", "TRANSOM_TRANSPORTS=tcp");
}

TEST_P(AnyDriver, TooMuchIsNullEverywhere) {
  passes(2, concat("exhaustion ", 4 << 20));
  expect_lines(1, "^transom: .*GPU");
}

TEST_P(AnyDriver, Collectives) {
  passes(3, "collectives");
  passes(5, "collectives", some(30));
  passes(4, "collectives", some(50) + " TRANSOM_TRANSPORTS=tcp");
}

TEST_P(AnyDriver, KernelsComputeWhatTheCpuDoes) { passes(2, "arithmetic"); }

TEST_P(AnyDriver, WordsOnTheGpuAreRefused) {
  for (const char* misuse : {"add", "own_add", "fetch", "compare_swap_nbi", "wait_until",
                             "wait_until_any", "test", "test_all", "put_signal", "signal_add",
                             "signal_fetch", "signal_wait", "set_lock", "test_lock", "barrier"}) {
    ends("GPU memory", concat("refusal ", misuse));
  }
  ends("GPU memory", "refusal add", "TRANSOM_TRANSPORTS=tcp");
}

TEST_P(AnyDriver, ACollectiveOnTheGpuTakesOnlySymmetricArrays) {
  ends("source is not symmetric", "refusal private_source");
  ends("GPU memory that is not symmetric", "refusal device_source");
}

TEST_P(AnyDriver, HostOnlyProgramsNeverLoadTheDriver) { passes_on_each(2, "host_only"); }

TEST_P(AnyDriver, TheSettingAdmitsDeviceBuffers) {
  passes_on_each(2, "buffers_only", "TRANSOM_CUDA=on");
}

TEST_P(AnyDriver, DeviceBuffersNeedNoSetting) {
  passes_on_each(2, "buffers_only before");
  passes_on_each(2, "buffers_only after");
}

TEST_P(AnyDriver, APutSendsWhatTheProgramsOwnCopyWrote) { passes_on_each(2, "after_own_copy"); }

TEST_P(AnyDriver, DeviceBuffersMoveBesideAWaitingKernel) {
  passes_on_each(2, "beside_kernel buffers");
}

TEST_P(AnyDriver, PutsReductionsAndFreesEndBesideAWaitingKernel) {
  passes_on_each(2, "beside_kernel heap");
}

TEST_P(AnyDriver, TheContextMayBeResetBeforeTheEnd) {
  passes_on_each(2, "reset");
  passes(2, "reset reopen");
  ends("context of GPU 0 has ended.*cudaDeviceReset", "reset use");
}

TEST_P(AnyDriver, AnExitHandlerOutlivesTheDriver) { passes_on_each(2, "in_exit_handler"); }

TEST_P(AnyDriver, APeThatExitsServesItsGpuToTheEnd) { passes_on_each(2, "without_finalize"); }

TEST_P(AnyDriver, APeThatExitsCompletesItsContexts) { passes_on_each(2, "context_at_exit"); }

TEST_P(AnyDriver, AnEarlyExitHandlerMayFreeBlocks) {
  passes_on_each(2, "freed_at_exit");
  expect_lines(2, "the blocks are freed");
}

TEST_P(AnyDriver, TheSettingKeepsTheDriverOut) {
  passes(2, "no_heap", "TRANSOM_CUDA=off");
  expect_lines(1, "^transom: .*TRANSOM_CUDA");
  expect_lines(2, "the driver is absent");
}

// An empty file hides any driver that the machine has.
TEST_P(AnyDriver, NoDriver) {
  scratch.write("libcuda.so.1", "");
  set("hiding=LD_LIBRARY_PATH=" + path_with(scratch.path()));
  passes(2, "no_heap", R"("$hiding")");
  expect_lines(1, "^transom: .*libcuda");
  succeeds(R"($launch $scenario no_heap : -e "$hiding" $scenario no_heap)");
  expect_lines(1, "^transom: .*libcuda");
  ends("libcuda", "host_only", R"("$hiding" TRANSOM_CUDA=on)");
  succeeds(R"("$hiding" transom-info gpus)");
  expect_lines(1, "libcuda");
}

TEST_P(AnyDriver, TheCurrentContextChoosesTheGpu) {
  passes(2, "choice 0");
  expect_lines(2, "has GPU 0$");
}

TEST_P(AnyDriver, BenchTakesEachSide) {
  const std::string bench = "$launch -n 2 $build/tests/cuda/bench ";
  for (const char* sides : {"D D", "D H", "H D"}) {
    succeeds(bench + "--csv --time 0.01 --sizes 8,128K " + sides);
    expect_lines(2, concat("^(put|get)-latency,heap ", sides, ",2,131072,"));
    expect_lines(6, concat("^driver-(latency|bandwidth),heap ", sides, ",2,131072,"));
    expect_lines(1, concat("^reduce,heap ", sides, ",2,8,"));
  }
  succeeds(bench + "--time 0.01 --sizes 8 put-bandwidth D H");
  expect_lines(1, "^8( +[0-9.]+){3}$");
  exits_with(2, bench + "fetch-add H D");
  expect_lines(1, "^transom-bench: no GPU memory for 'fetch-add'");
}

TEST_P(AnyDriver, Jacobi) {
  const char* program = GetParam() == "gpu" ? "tests/cuda/jacobi" : "tests/cuda/jacobi_on_double";
  if (GetParam() == "gpu" && !std::filesystem::exists(built_path(program))) {
    GTEST_SKIP() << "the example for a GPU needs nvcc";
  }
  over("shm,tcp", [&] {
    succeeds(concat("$launch -n 3 $build/", program));
    expect_lines(3, "the band is right$");
  });
}

}  // namespace
}  // namespace transom::test
