// Each test misuses verbs in a way that Soft-RoCE forgives, and shows that the double does not.
#include "double/double.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>

#include <array>
#include <functional>
#include <thread>

#include "double/profiles.h"

namespace verbs_double {
namespace {

constexpr unsigned all_rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
                                IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr uint32_t depth = 4;

// Two queue pairs of one device. Whatever a test leaves behind, the next install() forgets.
class Double : public testing::Test {
 protected:
  using Tweak = std::function<void(ibv_qp_attr&)>;

  void SetUp() override { machine_.placement_delay = std::chrono::hours(1); }
  void TearDown() override {
    EXPECT_EQ(take_violations(), std::vector<std::string>{});
    install({});
  }

  void open(int completions = 16) {
    install(machine_);
    ibv_device** list = ibv_get_device_list(nullptr);
    context_ = ibv_open_device(list[0]);
    ibv_free_device_list(list);
    pd_ = ibv_alloc_pd(context_);
    channel_ = ibv_create_comp_channel(context_);
    cq_ = ibv_create_cq(context_, completions, nullptr, channel_, 0);
    mr_ = ibv_reg_mr(pd_, &memory_, sizeof memory_, all_rights | IBV_ACCESS_MW_BIND);
    ibv_qp_init_attr wanted{nullptr, cq_, cq_, nullptr, {depth, depth, 1, 1, 16}, IBV_QPT_RC, 0};
    ours_ = ibv_create_qp(pd_, &wanted);
    theirs_ = ibv_create_qp(pd_, &wanted);
  }

  void connect(ibv_qp* qp, const ibv_qp* peer, const Tweak& tweak) {
    ibv_qp_attr given{};
    given.port_num = given.ah_attr.port_num = 1;
    given.qp_access_flags = all_rights;
    given.path_mtu = IBV_MTU_1024;
    given.dest_qp_num = peer->qp_num;
    given.max_rd_atomic = given.max_dest_rd_atomic = 4;
    given.timeout = 14;
    given.ah_attr.is_global = given.ah_attr.grh.hop_limit = 1;
    given.ah_attr.grh.sgid_index = routable_gid_index;
    ibv_query_gid(context_, 1, routable_gid_index, &given.ah_attr.grh.dgid);
    if (tweak) tweak(given);
    const auto move = [&](ibv_qp_state state, int mask) {
      given.qp_state = state;
      return ibv_modify_qp(qp, &given, IBV_QP_STATE | mask) == 0;
    };
    if (!move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)) return;
    if (!move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)) {
      return;
    }
    move(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC);
  }

  void start(const Tweak& tweak = {}, int completions = 16) {
    open(completions);
    connect(theirs_, ours_, {});
    connect(ours_, theirs_, tweak);
  }

  // Between `local` and `remote`.
  int post(ibv_wr_opcode opcode, uint32_t length, unsigned flags = IBV_SEND_SIGNALED,
           uint32_t key = 0) {
    auto& local = opcode == IBV_WR_RDMA_READ ? memory_.fetched : memory_.local;
    ibv_sge part{reinterpret_cast<uintptr_t>(&local), length, mr_->lkey};
    ibv_send_wr work{};
    work.wr_id = ++posted_;
    work.sg_list = &part;
    work.num_sge = length == 0 ? 0 : 1;
    work.opcode = opcode;
    work.send_flags = flags;
    work.invalidate_rkey = key;
    work.wr.rdma = {reinterpret_cast<uintptr_t>(&memory_.remote), key == 0 ? mr_->rkey : key};
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(ours_, &work, &refused);
  }

  uint32_t bind(ibv_qp* qp, ibv_mw* window) {
    ibv_send_wr work{};
    work.opcode = IBV_WR_BIND_MW;
    work.send_flags = IBV_SEND_SIGNALED;
    work.bind_mw = {window,
                    ibv_inc_rkey(window->rkey),
                    {mr_, reinterpret_cast<uintptr_t>(&memory_.remote), 8, IBV_ACCESS_REMOTE_READ}};
    ibv_send_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_send(qp, &work, &refused), 0);
    return window->rkey = work.bind_mw.rkey;
  }

  ibv_wc next() {
    ibv_wc entry{};
    while (ibv_poll_cq(cq_, 1, &entry) == 0) std::this_thread::yield();
    return entry;
  }

  ibv_wc_status run(ibv_wr_opcode opcode, uint32_t length, uint32_t key = 0) {
    EXPECT_EQ(post(opcode, length, IBV_SEND_SIGNALED, key), 0);
    return next().status;
  }

  static bool readable(int descriptor) {
    pollfd watched{descriptor, POLLIN, 0};
    return poll(&watched, 1, 60'000) == 1;
  }

  static void expect_violation(const std::string& words) {
    const auto found = take_violations();
    ASSERT_EQ(found.size(), 1U) << words;
    EXPECT_NE(found[0].find(words), std::string::npos) << found[0];
  }

  Machine machine_;
  struct {
    std::array<uint64_t, 256> local{}, remote{}, fetched{};
  } memory_;
  ibv_context* context_ = nullptr;
  ibv_pd* pd_ = nullptr;
  ibv_comp_channel* channel_ = nullptr;
  ibv_cq* cq_ = nullptr;
  ibv_mr* mr_ = nullptr;
  ibv_qp* ours_ = nullptr;
  ibv_qp* theirs_ = nullptr;
  uint64_t posted_ = 0;
};

TEST_F(Double, FreesSlotsOnlyWhenALaterCompletionIsPolled) {
  start();
  ibv_req_notify_cq(cq_, 0);
  for (uint32_t i = 1; i <= depth; ++i)
    post(IBV_WR_RDMA_WRITE, 8, i == depth ? IBV_SEND_SIGNALED : 0);
  ASSERT_TRUE(readable(channel_->fd));
  EXPECT_NE(post(IBV_WR_RDMA_WRITE, 8), 0);
  expect_violation("send queue is full");
  EXPECT_EQ(next().wr_id, depth);
  EXPECT_EQ(post(IBV_WR_RDMA_WRITE, 8), 0);
}

TEST_F(Double, FlushesUnsignalledRequestsAndOverrunsASmallQueue) {
  start({}, 2);
  fail(Call::work_request, 1);
  post(IBV_WR_RDMA_WRITE, 8, 0);
  post(IBV_WR_RDMA_WRITE, 8, 0);
  EXPECT_EQ(next().status, IBV_WC_GENERAL_ERR);
  const ibv_wc flushed = next();
  EXPECT_EQ(flushed.status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(flushed.wr_id, 2U);
  EXPECT_NE(flushed.opcode, IBV_WC_RDMA_WRITE);
  EXPECT_EQ(post(IBV_WR_RDMA_WRITE, 8, 0), 0);
  next();
  for (int i = 0; i < 3; ++i) post(IBV_WR_RDMA_WRITE, 8, 0);
  ASSERT_TRUE(readable(context_->async_fd));
  expect_violation("overran");
}

TEST_F(Double, ReadsTheSourceLateAndPlacesAWriteOnlyWhenFlushed) {
  start();
  stall(1);
  post(IBV_WR_RDMA_WRITE, 8);
  memory_.local[0] = 7;
  resume();
  EXPECT_EQ(next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(run(IBV_WR_RDMA_READ, 0), IBV_WC_SUCCESS);
  EXPECT_EQ(memory_.remote[0], 0U);
  EXPECT_EQ(run(IBV_WR_RDMA_READ, 1), IBV_WC_SUCCESS);
  EXPECT_EQ(memory_.remote[0], 7U);
}

TEST_F(Double, PlacesAWriteByItself) {
  machine_.placement_delay = std::chrono::milliseconds(1);
  start();
  memory_.local[0] = 7;
  post(IBV_WR_RDMA_WRITE, 8, 0);
  while (__atomic_load_n(memory_.remote.data(), __ATOMIC_ACQUIRE) == 0) std::this_thread::yield();
  EXPECT_EQ(memory_.remote[0], 7U);
}

TEST_F(Double, LetsAWriteOvertakeAReadUnlessFenced) {
  start();
  const auto overtakings = [&](unsigned fence) {
    int seen = 0;
    for (int round = 0; round < 100; ++round) {
      const uint64_t value = ++memory_.local[0];
      post(IBV_WR_RDMA_READ, 8, 0);
      post(IBV_WR_RDMA_WRITE, 8, IBV_SEND_SIGNALED | fence);
      next();
      seen += memory_.fetched[0] == value ? 1 : 0;
    }
    return seen;
  };
  EXPECT_GT(overtakings(0), 0);
  EXPECT_EQ(overtakings(IBV_SEND_FENCE), 0);
}

TEST_F(Double, HoldsRequestsToTheDevicesLimits) {
  machine_.devices[0].max_message = 1024;
  start();
  EXPECT_NE(post(IBV_WR_RDMA_WRITE, 1025), 0);
  expect_violation("too long");
  EXPECT_NE(post(IBV_WR_RDMA_WRITE, 17, IBV_SEND_INLINE), 0);
  expect_violation("inline");
  EXPECT_EQ(run(IBV_WR_SEND, 8), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(Double, RefusesBadConnections) {
  start([](ibv_qp_attr& given) { given.ah_attr.is_global = 0; });
  expect_violation("GRH");
  start([](ibv_qp_attr& given) { given.timeout = 0; });
  expect_violation("for ever");
  start([](ibv_qp_attr& given) { given.ah_attr.grh.sgid_index = 0; });
  EXPECT_EQ(run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
  start([](ibv_qp_attr& given) { given.max_rd_atomic = 5; });
  EXPECT_NE(run(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  expect_violation("more reads");
  start([](ibv_qp_attr& given) { given.path_mtu = IBV_MTU_512; });
  EXPECT_EQ(run(IBV_WR_RDMA_WRITE, 512), IBV_WC_SUCCESS);
  EXPECT_NE(run(IBV_WR_RDMA_WRITE, 513), IBV_WC_SUCCESS);
  expect_violation("MTU");
  machine_.devices[0].link = Link::infiniband;
  open();
  const Tweak no_lid = [](ibv_qp_attr& given) { given.ah_attr.is_global = 0; };
  connect(theirs_, ours_, no_lid);
  connect(ours_, theirs_, no_lid);
  EXPECT_EQ(run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Double, ChargesOverlappingRegistrationsAndRefusesReadOnlyMemory) {
  constexpr size_t size = size_t{1} << 20;
  machine_.memlock = 2 * size;
  open();
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(ibv_reg_mr(pd_, memory, size, unsigned{IBV_ACCESS_LOCAL_WRITE}), nullptr);
  EXPECT_EQ(ibv_reg_mr(pd_, memory, size, unsigned{IBV_ACCESS_MW_BIND}), nullptr);
  EXPECT_NE(ibv_reg_mr(pd_, memory, size, unsigned{IBV_ACCESS_REMOTE_READ}), nullptr);
  EXPECT_EQ(ibv_reg_mr(pd_, memory, size, unsigned{IBV_ACCESS_REMOTE_READ}), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  munmap(memory, size);
}

TEST_F(Double, ChargesQueuesAsTheirProviderDoes) {
  constexpr size_t kib = 1024;
  struct Case {
    Profile profile;
    size_t completion_queue;  // of 2,048 entries
    size_t queue_pair;        // of 256 send slots
  };
  if (getpagesize() != 4 * kib) GTEST_SKIP() << "these figures are for pages of 4 KiB";
  for (const auto& [profile, completion_queue, queue_pair] :
       {Case{connectx_infiniband(), 256 * kib, 128 * kib}, Case{omni_path(), 0, 0},
        Case{broadcom(), 128 * kib, 76 * kib}, Case{intel_e810(), 136 * kib, 72 * kib},
        Case{hisilicon(), 64 * kib, 16 * kib}}) {
    machine_.devices = {profile};
    open();
    const size_t before = locked_bytes();
    ibv_cq* cq = ibv_create_cq(context_, 2048, nullptr, nullptr, 0);
    EXPECT_EQ(locked_bytes() - before, completion_queue) << profile.name;
    const ibv_qp_cap cap{256, 0, 1, 0, std::min(220U, profile.max_inline)};
    ibv_qp_init_attr wanted{nullptr, cq, cq, nullptr, cap, IBV_QPT_RC, 0};
    EXPECT_NE(ibv_create_qp(pd_, &wanted), nullptr);
    EXPECT_EQ(locked_bytes() - before - completion_queue, queue_pair) << profile.name;
  }
}

TEST_F(Double, AWindowServesOneQueuePairAndDiesOnce) {
  start();
  uint32_t key = bind(theirs_, ibv_alloc_mw(pd_, IBV_MW_TYPE_2));
  next();
  EXPECT_EQ(run(IBV_WR_RDMA_READ, 8, key), IBV_WC_SUCCESS);
  key = bind(ours_, ibv_alloc_mw(pd_, IBV_MW_TYPE_2));
  next();
  EXPECT_EQ(run(IBV_WR_RDMA_READ, 8, key), IBV_WC_REM_ACCESS_ERR);

  start();
  key = bind(ours_, ibv_alloc_mw(pd_, IBV_MW_TYPE_2));
  next();
  EXPECT_EQ(run(IBV_WR_LOCAL_INV, 0, key), IBV_WC_SUCCESS);
  EXPECT_NE(run(IBV_WR_LOCAL_INV, 0, key), IBV_WC_SUCCESS);
  expect_violation("not live");
}

TEST_F(Double, WantsWindowsThenQueuePairsThenRegistrationsDestroyed) {
  start();
  ibv_mw* window = ibv_alloc_mw(pd_, IBV_MW_TYPE_2);
  bind(ours_, window);
  next();
  EXPECT_EQ(remote_keys(), 2U);
  EXPECT_NE(ibv_dereg_mr(mr_), 0);
  expect_violation("window is bound");
  EXPECT_NE(ibv_destroy_qp(ours_), 0);
  expect_violation("window is bound");
  EXPECT_NE(ibv_destroy_cq(cq_), 0);
  expect_violation("queue pair uses it");
  ibv_dealloc_mw(window);
  ibv_destroy_qp(ours_);
  ibv_destroy_qp(theirs_);
  ibv_destroy_cq(cq_);
  ibv_destroy_comp_channel(channel_);
  EXPECT_EQ(live_objects(), (std::vector<std::string>{"context", "pd", "mr"}));
}

TEST_F(Double, FailsTheNthCallOnce) {
  open();
  fail(Call::alloc_pd, 2);
  EXPECT_NE(ibv_alloc_pd(context_), nullptr);
  EXPECT_FALSE(has_failed());
  EXPECT_EQ(ibv_alloc_pd(context_), nullptr);
  EXPECT_TRUE(has_failed());
  EXPECT_NE(ibv_alloc_pd(context_), nullptr);
}

}  // namespace
}  // namespace verbs_double

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
