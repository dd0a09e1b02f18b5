// What only the double of the driver can arrange; double/controls.h lists its variables.
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "cuda/gpu_job.h"

namespace transom::test {
namespace {

TEST_F(DriverDouble, IsStrict) {
  constexpr int rule_broken = 86;
  succeeds("$scenario strictness late");
  succeeds("CUDA_DOUBLE_AT_ONCE=1 $scenario strictness early");
  exits_with(128 + SIGSEGV, "$launch $scenario strictness touch");
  exits_with(rule_broken, "$scenario strictness free");
  exits_with(rule_broken, "$scenario strictness context");
}

TEST_F(DriverDouble, PesSpreadOverTheGpus) {
  set("CUDA_DOUBLE_GPUS=2");
  passes(4, "choice");
  expect_lines(2, "has GPU 0$");
  expect_lines(2, "has GPU 1$");
  passes(2, "choice 1");
  expect_lines(2, "has GPU 1$");
}

TEST_F(DriverDouble, AnotherThreadsChoiceOfGpuHolds) {
  passes(2, "chosen_by_thread", "CUDA_DOUBLE_GPUS=2");
}

TEST_F(DriverDouble, AGraphIsCapturedMeanwhile) { passes_on_each(2, "during_capture"); }
TEST_F(DriverDouble, TheDriverIsNotAskedAboutCommonHostBuffers) {
  passes_on_each(2, "host_buffers");
}

TEST_F(DriverDouble, TheProgressThreadNeverCallsTheDriver) {
  passes_on_each(2, "in_background", "TRANSOM_GLOBALS=private");
}

TEST_F(DriverDouble, HostMemoryNeedsNoWorkingDriver) {
  ends("count the GPUs", "useless_driver", "CUDA_DOUBLE_FAIL=cuDeviceGetCount");
  expect_lines(2, "host memory works");
  passes(2, "useless_driver", "CUDA_DOUBLE_FAIL=cuPointerGetAttributes");
}

TEST_F(DriverDouble, APutWaitsForCopiesThatTheContextsFlagMisses) {
  set("CUDA_DOUBLE_GPUS=2");
  for (const char* how : {"kernel", "capture", "other", "cleared", "heap"}) {
    passes(1, concat("after_hidden_copy ", how));
    expect_lines(1, "the data is fresh");
    expect_lines(0, "cudaMemcpy");
  }
  passes(1, "after_hidden_copy other", "CUDA_DOUBLE_LACKS=buffer-flag");
  expect_lines(1, "the data is fresh");
}

TEST_F(DriverDouble, TheJobSaysOnceThatACopyMayBePending) {
  passes(2, "after_hidden_copy kernel", "CUDA_DOUBLE_LACKS=buffer-flag");
  expect_lines(1, "^transom: .*cudaMemcpy.*synchronize");
}

TEST_F(DriverDouble, AProgramWithoutCudaDoesNotTakeTheLoadersLock) {
  succeeds(launcher_path() + " -t 20 $scenario no_loader_lock");
}

// The scheduler shows each of two PEs only its own GPU.
class OwnGpuOnly : public DriverDouble {
 protected:
  static std::string both(const std::string& scenario) {
    return concat(" $launch -e CUDA_VISIBLE_DEVICES=0 $scenario ", scenario,
                  " : -e CUDA_VISIBLE_DEVICES=1 $scenario ", scenario);
  }
};

TEST_F(OwnGpuOnly, DataGoesByCudaIpc) {
  succeeds("SHMEM_INFO=1" + both("between_gpus"));
  expect_lines(2, "the data stayed on the GPUs");
  expect_lines(1, "^transom: PE 0: its GPU heap .*mapped: 0, by CUDA IPC: 1, staged: 0");
  expect_lines(0, "--gpu-bind");
  succeeds(both("large_sum 1000"));
  expect_lines(2, "the sum stayed on the GPUs");
  for (const char* scenario : {"pointers apart", "pairings", "fences", "threads", "second_life",
                               "no_set_up", "during_capture", "reset", "without_finalize"}) {
    succeeds(some(6) + both(scenario));
  }
}

TEST_F(OwnGpuOnly, AFailedCopyComesBack) {
  succeeds(both("returned_failure 0"));
  succeeds(both("returned_failure 1"));
  exits_with(1, both("failed_copy put,8,1,cuStreamSynchronize"));
  expect_lines(1, "^transom: PE 0: .*PE 1.*unknown error");
}

TEST_F(OwnGpuOnly, ANeighboursDeathIsSurvived) {
  set("launch=" + patient_launcher() + " -f wait");
  fails(both("death_in_copy"));
  expect_lines(1, "PE 0 has survived");
}

TEST_F(OwnGpuOnly, BehindACgroupDataIsStagedAndTheJobSaysSoOnce) {
  succeeds("SHMEM_INFO=1 CUDA_DOUBLE_LACKS=hidden-gpus" + both("between_gpus"));
  expect_lines(2, "the data was staged");
  expect_lines(1, "^transom: .*staged through host memory.*--gpu-bind=none");
  expect_lines(1, "^transom: PE 0: its GPU heap .*mapped: 0, by CUDA IPC: 0, staged: 1");
}

// An object of hwloc's XML, whose masks have 32-bit words. The last of `cpus` is the highest.
std::string xml_object(const char* type, int index, const std::vector<int>& cpus,
                       const std::string& children = "") {
  std::vector<unsigned> words(static_cast<size_t>(cpus.back() / 32 + 1));
  for (const int cpu : cpus) words[static_cast<size_t>(cpu / 32)] |= 1U << cpu % 32;
  std::ostringstream mask;
  for (size_t i = words.size(); i-- > 0;)
    mask << "0x" << std::hex << words[i] << (i > 0 ? "," : "");
  return concat("<object type=\"", type, "\" os_index=\"", index, "\" cpuset=\"", mask.str(),
                "\" complete_cpuset=\"", mask.str(), R"(" nodeset="0x1" complete_nodeset="0x1">)",
                children, "</object>\n");
}

std::string xml_gpu(int index) {
  return concat(R"(<object type="PCIDev" pci_busid="00db:0)", index,
                R"(:00.0" pci_type="0302 [10de:0] [0:0] 0"/>)");
}

std::string xml_package(int index, int cpu) {
  return xml_object("Package", index, {cpu},
                    xml_object("PU", cpu, {cpu}) + xml_gpu(2 * index + 1) + xml_gpu(2 * index + 2));
}

// Ranks are dealt by package. Each of the two packages has two GPUs, and GPU 0 is in neither.
TEST_F(DriverDouble, PesSpreadOverTheirNearestGpus) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 2; ++cpu) {
    if (CPU_ISSET(static_cast<size_t>(cpu), &allowed)) cpus.push_back(cpu);
  }
  if (cpus.size() < 2) GTEST_SKIP() << "two packages with GPUs need two CPUs";
  const std::string parts = xml_object("NUMANode", 0, cpus) + xml_package(0, cpus[0]) +
                            xml_package(1, cpus[1]) + xml_gpu(0);
  scratch.write("machine.xml", concat("<topology version=\"2.0\">\n",
                                      xml_object("Machine", 0, cpus, parts), "</topology>\n"));
  unsetenv("HWLOC_COMPONENTS");  // or hwloc would not read the file
  const std::string two_pes = concat("taskset -c ", cpus[0], " $scenario choice : taskset -c ",
                                     cpus[1], " $scenario choice");
  succeeds("CUDA_DOUBLE_GPUS=5 HWLOC_XMLFILE=machine.xml $launch " + two_pes + " : " + two_pes);
  expect_lines(4, "PE (0 has GPU 1|1 has GPU 3|2 has GPU 2|3 has GPU 4)$");

  // A farther GPU is better than one that is shared.
  succeeds(concat("CUDA_DOUBLE_GPUS=3 HWLOC_XMLFILE=machine.xml $launch -n 3 taskset -c ", cpus[0],
                  " $scenario choice"));
  expect_lines(3, "PE (0 has GPU 1|1 has GPU 2|2 has GPU 0)$");
}

TEST_F(DriverDouble, TwoGpusMapEachOther) {
  set("CUDA_DOUBLE_GPUS=2");
  passes(2, "pointers mapped");
  passes(2, "pairings", some(10));
}

TEST_F(DriverDouble, GpusWithoutPeerAccessUseMessages) {
  set("CUDA_DOUBLE_GPUS=2");
  set("CUDA_DOUBLE_LACKS=peer-access");
  passes(2, "pointers apart");
  passes(3, "pairings", some(20));
  passes(3, "fences");
  passes(3, "collectives", some(20));
}

TEST_F(DriverDouble, MemoryThatCannotBeMappedIsStillReached) {
  passes(2, "pointers apart", "CUDA_DOUBLE_LACKS=descriptors");
  passes(2, "pointers apart", "CUDA_DOUBLE_FAIL=cuMemImportFromShareableHandle");
}

TEST_F(DriverDouble, ADriverThatRefusesOddPitches) {
  passes_on_each(2, "pairings", some(20) + " CUDA_DOUBLE_LACKS=odd-pitches");
}

TEST_F(DriverDouble, LargeCopiesUsePinnedMemory) { passes_on_each(2, "pinned_copies"); }

TEST_F(DriverDouble, NothingIsPinnedOrMadeOnTheWay) { passes_on_each(2, "no_set_up"); }

TEST_F(DriverDouble, PinsFollowTheHostHeapUpToTheLimit) {
  passes(2, "pins_follow_the_heap", "TRANSOM_CUDA_PIN_LIMIT=8M");
}

TEST_F(DriverDouble, AnAllocationPinsWhatATransferDidNot) { passes_on_each(2, "pinned_later"); }
TEST_F(DriverDouble, ABlockIsFreedWhileItIsBeingPinned) { passes(2, "freed_while_pinning"); }

TEST_F(DriverDouble, MemoryThatCannotBePinnedIsStillCopied) {
  passes_on_each(2, "pairings", some(3) + " CUDA_DOUBLE_FAIL=cuMemHostRegister");
}

TEST_F(DriverDouble, CopiesMayHappenAtOnce) {
  set("CUDA_DOUBLE_AT_ONCE=1");
  for (const char* scenario : {"pairings", "fences", "collectives"}) {
    passes_on_each(2, scenario, some(6));
  }
}

TEST_F(DriverDouble, AnErrorThatLastsSparesHostMemory) { passes_on_each(2, "lasting_error"); }

// So many PEs take more than one launch, and so many elements more than one block of scratch.
TEST_F(DriverDouble, ReductionsRunOnTheGpu) {
  passes(17, "large_sum 500");
  expect_lines(17, "the sum stayed on the GPUs");
  passes(2, "large_sum 270000", "TRANSOM_TRANSPORTS=tcp");
  expect_lines(2, "the sum went through pinned memory");
}

TEST_F(DriverDouble, AReductionEndsWhileAKernelFillsTheGpu) { passes(2, "full_gpu"); }

TEST_F(DriverDouble, ALaunchThatFindsNoRoomIsGivenUp) { passes(3, "filled_meanwhile"); }

TEST_F(DriverDouble, TheCpuReducesIfTheDriverCannotCompile) {
  passes(2, "large_sum 1000", "CUDA_DOUBLE_FAIL=cuModuleLoadData");
  expect_lines(2, "the sum went through pageable memory");
  expect_lines(1, "^transom: .*the CPU will reduce GPU memory.*unknown error");
}

// There is a test for each ptxas that is found, and so none where the Toolkit is absent.
class Ptxas : public DriverDouble, public testing::WithParamInterface<std::string> {};

std::vector<std::string> find_ptxas() {
  const char* path = std::getenv("PATH");
  std::istringstream folders(concat(path != nullptr ? path : "", ":/usr/local/cuda/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((folder + "/ptxas").c_str(), X_OK) == 0) return {folder + "/ptxas"};
  }
  return {};
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Ptxas);
INSTANTIATE_TEST_SUITE_P(Real, Ptxas, testing::ValuesIn(find_ptxas()));

TEST_P(Ptxas, TakesTheKernels) {
  passes(1, "choice", "CUDA_DOUBLE_PTX=kernels.ptx");
  succeeds(GetParam() + " --warning-as-error -arch=sm_80 kernels.ptx -o kernels.cubin");
}

TEST_F(DriverDouble, NoGpu) {
  passes(2, "no_heap", "CUDA_DOUBLE_GPUS=0");
  expect_lines(1, "^transom: .*no CUDA-capable device");
  exits_with(77, "CUDA_DOUBLE_GPUS=0 $scenario");
  passes(2, "no_heap", "CUDA_DOUBLE_LACKS=virtual-memory");
  expect_lines(1, "^transom: .*virtual");
}

TEST_F(DriverDouble, OnePeCannotSetItsHeapUp) {
  for (const char* function : {"cuInit", "cuDevicePrimaryCtxRetain", "cuMemAddressReserve",
                               "cuMemCreate", "cuMemMap", "cuMemSetAccess"}) {
    succeeds(
        concat("$launch $scenario no_heap : -e CUDA_DOUBLE_FAIL=", function, " $scenario no_heap"));
    expect_lines(1, "^transom: .*unknown error");
  }
}

TEST_F(DriverDouble, OneGpuIsFull) {
  succeeds("$launch $scenario exhaustion 100 : -e CUDA_DOUBLE_MEMORY=80 $scenario exhaustion 100");
  expect_lines(1, "^transom: .*(GPU|out of memory)");
}

TEST_F(DriverDouble, ACancelledGrowthGivesItsMemoryBack) { passes(2, "cancelled_growth 1"); }

Words failed_copies_on(int pe) {
  Words scenarios;
  for (const char* transfer : {"put,8", "put,2000000", "get,8", "get,2000000"}) {
    for (const char* function : {"cuMemcpyAsync", "cuStreamSynchronize"}) {
      scenarios.push_back(concat("failed_copy ", transfer, ",", pe, ",", function));
    }
  }
  return scenarios;
}

TEST_F(DriverDouble, AFailedCopyEndsTheJob) {
  over("shm,tcp", [&] {
    for (const std::string& scenario : failed_copies_on(0)) ends("unknown error", scenario);
  });
}

TEST_F(DriverDouble, AFailedCopyAtTheTargetComesBack) {
  set("TRANSOM_TRANSPORTS=tcp");
  for (const std::string& scenario : failed_copies_on(1)) ends("PE 0: .*PE 1", scenario);
}

TEST_F(DriverDouble, AContextCanReturnAFailedCopy) {
  passes_on_each(2, "returned_failure 0");
  passes(2, "returned_failure 1", "TRANSOM_TRANSPORTS=tcp");
}

TEST_F(DriverDouble, InfoListsGpusAndRoutes) {
  succeeds("CUDA_DOUBLE_GPUS=2 transom-info gpus");
  expect_lines(2, "Double of a GPU.*symmetric heap: yes; CUDA IPC: yes");
  expect_lines(1, "GPUDirect RDMA on GPU 0.*: no, .*staged: .");
  succeeds("CUDA_DOUBLE_LACKS=descriptors transom-info gpus");
  expect_lines(1, "CUDA IPC: no, .");
}

}  // namespace
}  // namespace transom::test
