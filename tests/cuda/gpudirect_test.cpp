// GPU memory under a NIC that is stricter than Soft-RoCE: the doubles of both, in one process.
#include <cuda.h>

#include "collective/collective.h"
#include "cuda/double/controls.h"
#include "transport/checks.h"
#include "transport/machines.h"
#include "transport/member.h"

namespace transom::test {
namespace {

using verbs_double::Machine;

constexpr size_t piece = 2 * MiB;

Address on_gpu(uint64_t offset) { return {SegmentId::gpu, offset}; }

std::byte* pointer_at(Pe& pe, Address address) {
  return pe.local().memory()[address.segment].base() + address.offset;
}

std::span<std::byte> contents(Pe& pe, Address address, size_t size) {
  if (address.segment != SegmentId::gpu) return pe.heap(address.offset, size);
  return {static_cast<std::byte*>(cuda_double_kernel_view(pointer_at(pe, address), size)), size};
}

Machine with_dma_buf(Machine machine = {}) {
  machine.dma_buf = cuda_double_dma_buf;
  return machine;
}

Machine with_peer_memory(Machine machine = {}) {
  machine.peer_memory = cuda_double_peer_memory;
  return machine;
}

void use_gpu(int number) {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, number);
  cuCtxSetCurrent(context);
}

class GpuDirect : public CleanTest {
 protected:
  GpuDirect() { use_gpu(0); }

  ~GpuDirect() override {
    job_.reset();
    EXPECT_EQ(cuda_double_objects(), 0U);
    unsetenv("CUDA_DOUBLE_GPUS");
    unsetenv("CUDA_DOUBLE_LACKS");
    unsetenv("CUDA_DOUBLE_ORDERING");
    cuda_double_fail("");
  }

  // The heap has two pieces.
  Job& start(const Machine& machine, const Variant& more = with::pinned()) {
    job_.reset();
    verbs_double::install(machine);
    Job& job = job_.emplace(2, (with::verbs() + more).configure);
    job.on_all([](Pe& pe) {
      use_gpu(std::getenv("CUDA_DOUBLE_GPUS") != nullptr ? pe.number() : 0);
      pe.local().open_gpu_heap();
    });
    for (const Interval part : {Interval{0, piece}, {piece, 2 * piece}}) {
      job.on_all([&](Pe& pe) { pe.local().prepare_growth(SegmentId::gpu, part); });
      job.on_all([&](Pe& pe) { pe.local().commit_growth(SegmentId::gpu, part); });
    }
    return job;
  }

  void there_and_back(Address local, Address remote, size_t size, Mode mode) {
    SCOPED_TRACE(concat(size, " bytes"));
    Job& job = *job_;
    fill(contents(job[0], local, size), ++seed_);
    job[0].context().put(remote, pointer_at(job[0], local), size, 1, mode);
    job[0].context().quiet();
    EXPECT_TRUE(holds(contents(job[1], remote, size), seed_));
    fill(contents(job[1], remote, size), ++seed_);
    job[0].context().get(pointer_at(job[0], local), remote, size, 1, mode);
    if (mode == Mode::nonblocking) job[0].context().quiet();
    EXPECT_TRUE(holds(contents(job[0], local, size), seed_));
  }

  void expect_route(Grant grant) {
    Job& job = *job_;
    EXPECT_EQ(job[1].local().grant_at(pointer_at(job[1], on_gpu(piece))), grant);
    there_and_back(on_gpu(8), on_gpu(piece - 64 * KiB), 128 * KiB, Mode::blocking);
    there_and_back(in_heap(8), on_gpu(1), 128 * KiB, Mode::nonblocking);
    EXPECT_EQ(job.total(Counter::gpu_bytes) == 0, grant == Grant::pinned);
    EXPECT_EQ(verbs_double::gpu_regions() > 0, grant == Grant::pinned);

    // Each way of cutting a transfer up may leave a remainder that the NIC would give to the CPU.
    for (const size_t size : {size_t{1}, 4 * KiB - 1, 4 * KiB, 16 * KiB + 1, 256 * KiB + 9}) {
      there_and_back(on_gpu(3), on_gpu(5), size, Mode::blocking);
      there_and_back(on_gpu(piece - 3), on_gpu(piece - size + 1), size, Mode::nonblocking);
      there_and_back(on_gpu(3), in_heap(5), size, Mode::nonblocking);
      there_and_back(in_heap(3), on_gpu(5), size, Mode::blocking);
    }
    job.finish();
    EXPECT_EQ(verbs_double::take_violations(), std::vector<std::string>{});
  }

  // Whether a kernel that was running sees the result of a get.
  bool kernel_sees_get(Mode mode) {
    Job& job = *job_;
    fill(contents(job[1], on_gpu(0), 8 * KiB), ++seed_);
    cuda_double_start_polling(pointer_at(job[0], on_gpu(0)));
    job[0].context().get(pointer_at(job[0], on_gpu(0)), on_gpu(0), 8 * KiB, 1, mode);
    if (mode == Mode::nonblocking) job[0].context().quiet();
    const uint64_t seen = cuda_double_stop_polling();
    return same(std::as_bytes(std::span(&seen, 1)), contents(job[1], on_gpu(0), sizeof seen));
  }

 private:
  std::optional<Job> job_;
  uint64_t seed_ = 0;
};

TEST_F(GpuDirect, ByDmaBuf) {
  start(with_dma_buf());
  expect_route(Grant::pinned);
}

TEST_F(GpuDirect, ByPeerMemoryWhereEitherSideHasNoDmaBuf) {
  start(with_peer_memory());
  expect_route(Grant::pinned);
  setenv("CUDA_DOUBLE_LACKS", "dma-buf", 1);
  start(with_peer_memory(with_dma_buf()));
  expect_route(Grant::pinned);
}

TEST_F(GpuDirect, OnTwoRails) {
  start(with_dma_buf(on::two_rails()), on::both_rails());
  expect_route(Grant::pinned);
}

TEST_F(GpuDirect, InShortMessages) {
  start(with_dma_buf({.devices = {{.max_inline = 220, .max_message = 16 * KiB}}}));
  expect_route(Grant::pinned);
}

TEST_F(GpuDirect, IsNotPagedOnDemand) {
  start(with_peer_memory({.devices = {{.on_demand = verbs_double::all_on_demand}}}),
        with::on_demand());
  expect_route(Grant::pinned);
}

TEST_F(GpuDirect, IsStagedByEachSchemeWhereTheNicCannot) {
  for (const Variant& scheme : {with::pull(), with::push(), with::copy()}) {
    start({}, scheme);
    expect_route(Grant::staged);
  }
}

TEST_F(GpuDirect, IsStagedWhereTheGpuCannot) {
  for (const char* lack : {"rdma", "flush"}) {
    setenv("CUDA_DOUBLE_LACKS", lack, 1);
    start(with_peer_memory(with_dma_buf()));
    expect_route(Grant::staged);
  }
}

TEST_F(GpuDirect, AFailedCopyAtTheTargetComesBackAndHarmsNothing) {
  constexpr size_t size = 200 * KiB;
  for (const Variant& scheme : {with::pull(), with::push(), with::copy()}) {
    Job& job = start({}, scheme);
    Context& context = job[0].context();
    std::byte* local = job[0].heap(0, size).data();
    const auto put = [&] {
      context.put(on_gpu(0), local, size, 1, Mode::blocking);
      context.quiet();
    };
    const auto get = [&] { context.get(local, on_gpu(0), size, 1, Mode::blocking); };
    for (const char* function : {"cuMemcpyAsync", "cuStreamSynchronize"}) {
      cuda_double_fail(function);
      EXPECT_TRUE(mentions(error_of(put), "a copy of its GPU memory failed"));
      EXPECT_TRUE(mentions(error_of(get), "a copy of its GPU memory failed"));
      job.expect_no_leases();
    }
    cuda_double_fail("");
    there_and_back(in_heap(0), on_gpu(0), size, Mode::blocking);
    job.finish();
  }
}

TEST_F(GpuDirect, ACopyThatBlocksHoldsUpOnlyTheRequestsBehindIt) {
  const std::vector<std::byte> data = pattern(2 * piece, 1);
  for (const Variant& way : {with::pull(), with::push(), with::copy(), with::tcp()}) {
    SCOPED_TRACE(way.name);
    Job& job = start({}, way);
    cuda_double_block(1);
    job[0].context().put(on_gpu(0), data.data(), data.size(), 1, Mode::nonblocking);
    job[0].context().fence();
    job[0].context().atomic(in_heap(0), {AtomicOp::add, 8, 1}, nullptr, 1, Mode::nonblocking);
    EXPECT_TRUE(eventually([] { return cuda_double_blocked_calls() == 1; }));

    // The answer comes on the connection whose requests wait.
    uint64_t old = 1;
    job[1].context().atomic(in_heap(0), {AtomicOp::add, 8, 5}, &old, 0, Mode::blocking);
    EXPECT_EQ(old, 0U);
    job[0].local().ping(1);
    EXPECT_EQ(job[1].word(0), 0U);

    cuda_double_block(0);
    EXPECT_TRUE(eventually([&] { return job[1].word(0) == 1; }));
    for (const size_t at : {size_t{0}, piece}) {
      EXPECT_TRUE(same(contents(job[1], on_gpu(at), piece), std::span(data).subspan(at, piece)));
    }
    job[0].context().quiet();
    job.finish();
  }
}

TEST_F(GpuDirect, ANonblockingCollectivesCopyDoesNotBlockItsCaller) {
  Job& job = start({});
  const Members both(Triplet{0, 1, 2});
  Progress& progress = job[0].local().progress();
  Transfers transfers(job[0].context(), progress, both);
  transfers.in_background = true;
  fill(job[1].heap(0, 100), 1);
  cuda_double_block(1);
  const Async<> get =
      transfers.get(pointer_at(job[0], on_gpu(0)), in_heap(0), 100, 1, Mode::blocking);
  EXPECT_TRUE(eventually([] { return cuda_double_blocked_calls() == 1; }));
  EXPECT_EQ(get.task()->advance(), Task::Status::waiting);
  cuda_double_block(0);
  wait_for(progress, get);
  EXPECT_TRUE(holds(contents(job[0], on_gpu(0), 100), 1));
  job.finish();
}

TEST_F(GpuDirect, AFlagInHostMemoryDoesNotOvertakeItsData) {
  constexpr size_t size = 16 * KiB;
  const Variant ordered{"", [](Settings& settings, int) { settings.verbs_ordered_writes = true; }};
  Job& job = start(with_dma_buf(), with::pinned() + ordered);
  Context& context = job[0].context();
  for (uint64_t round = 1; round <= 4; ++round) {
    fill(job[0].heap(0, size), round);
    context.put(on_gpu(0), job[0].heap(0, size).data(), size, 1, Mode::nonblocking);
    if (round % 2 == 0) context.fence();
    context.put(in_heap(0), &round, sizeof round, 1, Mode::blocking);
    if (round % 2 != 0) context.quiet();
    ASSERT_TRUE(eventually([&] { return job[1].word(0) == round; }));
    EXPECT_TRUE(holds(contents(job[1], on_gpu(0), size), round)) << round;
    context.quiet();
  }
  job.finish();
}

TEST_F(GpuDirect, AGetIsFlushed) {
  Job& job = start(with_dma_buf());
  EXPECT_TRUE(kernel_sees_get(Mode::blocking));
  EXPECT_TRUE(kernel_sees_get(Mode::nonblocking));
  job.finish();
}

TEST_F(GpuDirect, AReductionsOperandsGoStraightToTheKernel) {
  constexpr size_t size = 32 * KiB;
  Job& job = start(with_dma_buf());
  for (int pe = 0; pe < 2; ++pe) {
    std::ranges::fill(contents(job[pe], on_gpu(0), size), static_cast<std::byte>(pe + 3));
  }
  job.on_all([&](Pe& pe) {
    Member world(pe);
    world.group.begin({1});
    world.group.wait(
        reduce(world.group, on_gpu(piece), on_gpu(0), size, {ReduceOp::prod, Element::int8}));
  });
  for (int pe = 0; pe < 2; ++pe) {
    EXPECT_EQ(std::ranges::count(contents(job[pe], on_gpu(piece), size), std::byte{12}), size);
  }
  EXPECT_EQ(job.total(Counter::gpu_bytes), 0U);
  job.finish();
}

// Each GPU orders the NIC's writes for its own kernels only. The owner is the slower PE.
TEST_F(GpuDirect, AfterASyncANeighboursKernelSeesWhatTheNicWrote) {
  setenv("CUDA_DOUBLE_GPUS", "2", 1);
  setenv("CUDA_DOUBLE_ORDERING", "100", 1);
  const Variant neighbours{"", [](Settings& settings, int) { settings.transports.shm = true; }};
  Job& job = start(with_dma_buf(), with::pinned() + with::nic_atomics() + neighbours);
  {
    Member reader(job[0]);
    Member owner(job[1]);
    for (Member* each : {&reader, &owner}) each->group.begin({1});
    cuda_double_start_polling(job[0].local().gpus().view(on_gpu(0), 1));
    *static_cast<uint64_t*>(cuda_double_peer_memory(pointer_at(job[1], on_gpu(0)), 8)) = 7;
    const Async<> reading = reader.group.sync();
    const Async<> owning = owner.group.sync();
    const auto ends = [](const Async<>& sync) {
      return sync.task() == nullptr || sync.task()->advance() == Task::Status::finished;
    };
    bool owner_is_done = false;
    while (!ends(reading)) owner_is_done = owner_is_done || ends(owning);
    EXPECT_EQ(cuda_double_stop_polling(), 7U);
    while (!owner_is_done) owner_is_done = ends(owning);
  }
  job.finish();
}

// The double knows the progress thread by its name.
TEST_F(GpuDirect, ASyncInTheBackgroundLeavesTheFlushToAnotherThread) {
  const Variant neighbours{"", [](Settings& settings, int) { settings.transports.shm = true; }};
  Job& job = start(with_dma_buf(), with::pinned() + with::nic_atomics() + neighbours);
  const uint64_t before = cuda_double_flushes();
  job.on_all([](Pe& pe) {
    Member world(pe);
    world.group.begin({1});
    world.group.transfers().in_background = true;
    start_service_thread("transom", [&] { world.group.wait(world.group.sync()); }).join();
  });
  EXPECT_EQ(cuda_double_flushes(), before + 2);
  job.finish();
}

TEST_F(GpuDirect, AGpuThatOrdersWritesIsNotFlushed) {
  setenv("CUDA_DOUBLE_ORDERING", "100", 1);
  cuda_double_fail("cuFlushGPUDirectRDMAWrites");
  start(with_dma_buf());
  expect_route(Grant::pinned);
}

}  // namespace
}  // namespace transom::test
