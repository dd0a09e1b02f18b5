// The double of the driver between hosts, and with an RDMA device.
#include "cuda/gpu_job.h"

namespace transom::test {
namespace {

// Two PEs on each of two hosts, so that one job has both routes.
class GpuHosts : public DriverDouble {
 protected:
  GpuHosts() {
    unset("TRANSOM_TRANSPORTS");
    unset("TRANSOM_TCP_INTERFACES");
    set("launch=" + patient_launcher() + " -H h1,h1,h2,h2");
  }
};

const Placement gpu_hosts("GpuHosts.*", {.part = "hosts", .hosts = 2});

TEST_F(GpuHosts, Transfers) {
  passes(4, "pairings", some(20));
  passes(4, "fences");
}

TEST_F(GpuHosts, Collectives) { passes(4, "collectives", some(50)); }

TEST_F(GpuHosts, EachHostSpreadsItsOwnPes) {
  passes(4, "choice", "CUDA_DOUBLE_GPUS=3");
  expect_lines(2, "PE [02] has GPU 0$");
  expect_lines(2, "PE [13] has GPU 1$");
}

TEST_F(GpuHosts, TheBenchmarkStartsWithMpi) {
  succeeds(
      "oshrun -x LD_LIBRARY_PATH -host h1,h2 -n 2 transom-bench -c -t 0.01 -s 1M put-latency D D");
  expect_lines(1, "^put-latency,heap D D,2,1048576,");
}

// Starting a job is most of the cost in a guest, so gpudirect_test has the other combinations.
class GpuVerbs : public DriverDouble {
 protected:
  GpuVerbs() { set("TRANSOM_TRANSPORTS=verbs"); }

  void use_gpudirect(const char* kind) {
    set(concat("launch=", patient_launcher(), " -e CUDA_DOUBLE_NIC=", kind,
               " -e LD_PRELOAD=", built_path("tests/cuda/double/gpudirect.so")));
  }
};

const Placement gpu_verbs("GpuVerbs.*", {.part = "verbs"});

TEST_F(GpuVerbs, StagedByEachScheme) {
  for (const char* scheme : {"pull", "push", "copy"}) {
    passes(2, "pairings", some(2) + " TRANSOM_RENDEZVOUS=" + scheme);
  }
}

TEST_F(GpuVerbs, CollectivesFencesAndReusedAddresses) {
  for (const char* name : {"collectives", "fences", "reused_address"}) passes(2, name, some(2));
}

TEST_F(GpuVerbs, GpuDirectByDmaBuf) {
  use_gpudirect("dma-buf");
  passes(2, "in_place");
  passes(2, "pairings", some(2));
}

TEST_F(GpuVerbs, RunningKernelsSeeWhatCameToPeerMemory) {
  use_gpudirect("peer-memory");
  passes(2, "flushes");
}

}  // namespace
}  // namespace transom::test
