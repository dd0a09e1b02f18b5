// Each mistake of misuse.c gets one message, which names the call and the value.
#include <algorithm>
#include <array>

#include "job/jobs.h"

namespace transom::test {
namespace {

struct Mistake {
  const char* name;
  const char* call;
  const char* text;
  int status = 1;
};

constexpr std::array mistakes{
    Mistake{"stride", "shmem_long_iput", "the stride dst is 0"},
    Mistake{"negative stride", "shmem_long_iget", "the stride sst is -1"},
    Mistake{"overlapping blocks", "shmem_long_ibput", "sst is 1; it must be at least 2"},
    Mistake{"long stride", "shmem_long_iput", "is not symmetric for all of 8796093022216 bytes"},
    Mistake{"overflowing stride", "shmem_long_iget", "past the end of memory"},
    Mistake{"negative count", "shmem_long_put", "18446744073709551615 elements"},
    Mistake{"wrapping count", "shmem_long_get", "2305843009213693953 elements"},
    Mistake{"constant", "shmem_long_p", "is read-only"},
    Mistake{"signal op", "shmem_long_put_signal", "sig_op is 9"},
    Mistake{"private signal", "shmem_long_put_signal_nbi", "sig_addr (0x"},
    Mistake{"misaligned signal", "shmem_signal_add", "multiple of 8"},
    Mistake{"misaligned atomic", "shmem_int_atomic_inc", "multiple of 4"},
    Mistake{"private atomic", "shmem_long_atomic_fetch", "is not symmetric"},
    Mistake{"atomic pe", "shmem_long_fadd", "PE -1 is out of range"},
    Mistake{"null fetch", "shmem_long_atomic_swap_nbi", "fetch is NULL"},
    Mistake{"quiet pe", "shmem_pe_quiet", "PE 2 is out of range"},
    Mistake{"comparison", "shmem_long_wait_until", "cmp is 17"},
    Mistake{"private wait", "shmem_long_test", "is not symmetric"},
    Mistake{"null indices", "shmem_long_test_some", "indices is NULL"},
    Mistake{"null values", "shmem_long_wait_until_any_vector", "cmp_values is NULL"},
    Mistake{"private lock", "shmem_set_lock", "is not symmetric"},
    Mistake{"lock not held", "shmem_clear_lock", "does not hold the lock"},
    Mistake{"lock twice", "shmem_set_lock", "holds the lock already"},
    Mistake{"invalid context", "shmem_ctx_long_p", "SHMEM_CTX_INVALID"},
    Mistake{"no context", "shmem_ctx_quiet", "the context 0x"},
    Mistake{"context options", "shmem_ctx_create", "options is 64"},
    Mistake{"no team", "shmem_team_create_ctx", "the team 0x"},
    Mistake{"destroy default", "shmem_ctx_destroy", "SHMEM_CTX_DEFAULT cannot"},
    Mistake{"session config", "shmem_ctx_session_start", "config is NULL"},
    Mistake{"pe outside team", "shmem_ctx_long_g", "PE 1 is out of range; use a PE from 0 to 0"},
    Mistake{"dead context", "shmem_ctx_long_atomic_inc", "was destroyed"},
    Mistake{"alignment", "shmem_align", "the alignment is 24"},
    Mistake{"free inside", "shmem_free", "is not the start of a live block"},
    Mistake{"double free", "shmem_free", "freed already"},
    Mistake{"foreign realloc", "shmem_realloc", "is not in the symmetric heap"},
    Mistake{"different blocks", "shmem_free", "must pass the same block"},
    Mistake{"different alignments", "shmem_align", "from 64 on PE 0 to 128 on PE 1"},
    Mistake{"thread level", "shmem_init_thread", "the thread level is 4"},
    Mistake{"invalid queue", "shmemx_queue_push", "SHMEMX_QUEUE_INVALID"},
    Mistake{"dead queue", "shmemx_queue_push", "was destroyed"},
    Mistake{"queue pe", "shmemx_queue_push", "PE 1 is out of range"},
    Mistake{"null item", "shmemx_queue_push", "item is NULL"},
    Mistake{"drain in handler", "shmemx_queue_drain", "make it after the drain"},
    Mistake{"undrained team", "shmem_team_destroy", "would be lost"},
    Mistake{"undrained at finalize", "shmem_finalize", "would be lost"},
    Mistake{"item sizes", "shmemx_queue_create", "differs between PEs, from 8 to 9", 0},
    Mistake{"item size", "shmemx_queue_create", "item_size is 0", 0},
    Mistake{"null handler", "shmemx_queue_create", "handler is NULL", 0},
    Mistake{"both flags", "shmemx_buffer_register", "choose one", 0},
    Mistake{"empty buffer", "shmemx_buffer_register", "size is 0", 0},
    Mistake{"symmetric buffer", "shmemx_buffer_register", "is symmetric memory", 0},
    Mistake{"unknown buffer", "shmemx_buffer_release", "0x", 0},
};

class Misuse : public LaunchedJob {
 protected:
  void misuse(const char* name, int status) {
    exits_with(status, concat("$launch -n 2 $scenario misuse '", name, "'"));
  }
};

TEST_F(Misuse, TheProgramIsOtherwiseRight) {
  misuse("none", 0);
  EXPECT_EQ(job().errors, "");
}

TEST_F(Misuse, GlobalExitRunsTheCallersHandlersAndOutlastsThem) {
  for (const char* name : {"exit", "exit, then barrier", "exit, then block"}) {
    misuse(name, 6);
    EXPECT_EQ(job().output, "the handler of PE 0 ran\n") << name;
    EXPECT_TRUE(job().messages().empty()) << job();
  }
}

// Both PEs see it, and the quicker one reports.
TEST_F(Misuse, DifferentCallsGetOneMessageThatNamesBoth) {
  misuse("different calls", 1);
  EXPECT_EQ(job().messages().size(), 1U) << job();
  expect_lines(1,
               "^transom: PE (0: shmem_free: .*but PE 1 calls shmem_malloc|"
               "1: shmem_malloc: .*but PE 0 calls shmem_free)");
}

class Misused : public Misuse, public testing::WithParamInterface<size_t> {};

TEST_P(Misused, GetsOneMessage) {
  const Mistake& mistake = mistakes.at(GetParam());
  misuse(mistake.name, mistake.status);
  ASSERT_EQ(job().messages().size(), 1) << job();
  const std::string message = job().messages().front();
  EXPECT_TRUE(message.starts_with(concat("transom: PE 0: ", mistake.call, ": "))) << job();
  EXPECT_NE(message.find(mistake.text), std::string::npos) << job();
}

INSTANTIATE_TEST_SUITE_P(Call, Misused, testing::Range(size_t{0}, mistakes.size()),
                         [](const testing::TestParamInfo<size_t>& each) {
                           std::string name = mistakes.at(each.param).name;
                           std::replace(name.begin(), name.end(), ' ', '_');
                           return name;
                         });

}  // namespace
}  // namespace transom::test
