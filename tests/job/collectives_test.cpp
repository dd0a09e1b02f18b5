// What only a whole job shows of teams and collectives.
#include <gtest/gtest.h>

#include <string>

#include "base/text.h"
#include "job/jobs.h"

namespace transom::test {
namespace {

Outcome run_scenario(const char* name, int pes, const char* variables = "") {
  return shell(concat(variables, " $launch -n ", pes, " $build/tests/job/collectives ", name));
}

struct Mistake {
  const char* scenario;
  const char* call;
  const char* value;
};

TEST(CollectiveJobs, ABadArgumentEndsTheJobWithItsCallAndValue) {
  for (const Mistake& mistake : std::initializer_list<Mistake>{
           {"invalid_team", "shmem_team_sync", "SHMEM_TEAM_INVALID"},
           {"null_request", "shmemx_team_sync_nb", "request is NULL"},
           {"null_wait", "shmemx_req_wait", "request is NULL"},
           {"high_root_nb", "shmemx_long_broadcast_nb", "PE_root is 2"},
           {"const_dest_nb", "shmemx_long_collect_nb", "read-only"},
           {"stale_request", "shmemx_req_test", "the request is not open"},
           {"left_request", "shmem_finalize",
            "shmemx_long_sum_reduce_nb on SHMEM_TEAM_WORLD is still open"},
           {"team_under_request", "shmem_team_destroy", "shmemx_team_sync_nb on the team of PEs 0"},
           {"stale_team", "shmem_long_fcollect", "destroyed"},
           {"wild_team", "shmem_team_n_pes", "the team 0x"},
           {"destroy_world", "shmem_team_destroy", "SHMEM_TEAM_WORLD"},
           {"different_triplets", "shmem_team_split_strided", "size is 1 on one PE and 2"},
           {"different_grids", "shmem_team_split_2d", "xrange is 0 on one PE and 1"},
           {"null_handle", "shmem_team_split_strided", "new_team is NULL"},
           {"null_config", "shmem_team_get_config", "config is NULL"},
           {"high_root", "shmem_long_broadcast", "PE_root is 2"},
           {"negative_root", "shmem_broadcast64", "PE_root is -1"},
           {"null_dest", "shmem_long_alltoall", "dest is NULL"},
           {"dest_near_null", "shmem_long_fcollect", "dest (0x8) is not memory"},
           {"dest_past_the_heap", "shmem_long_fcollect", "lies past the end of the heap"},
           {"null_source_at_root", "shmem_long_broadcast", "source is NULL"},
           {"const_dest", "shmem_long_collect", "read-only"},
           {"long_count", "shmem_long_fcollect", "17592186044416 bytes"},
           {"overflowing_count", "shmem_long_alltoall", "18446744073709551615"},
           {"negative_count", "shmem_long_sum_to_all", "nreduce is -3"},
           {"zero_stride", "shmem_long_alltoalls", "dst is 0"},
           {"negative_stride", "shmem_alltoalls32", "sst is -2"},
           {"partial_overlap", "shmem_long_sum_inscan", "overlap"},
           {"set_past_the_job", "shmem_barrier", "logPE_stride 1 and PE_size 2 leaves the job"},
           {"set_with_huge_stride", "shmem_barrier", "logPE_stride 32"},
           {"set_with_negative_stride", "shmem_sync", "logPE_stride -1"},
           {"empty_set", "shmem_sync", "PE_size 0"},
           {"set_without_caller", "shmem_barrier", "lacks this PE"},
           {"private_sync", "shmem_barrier", "pSync (0x"},
           {"misaligned_sync", "shmem_sync", "misaligned"},
       }) {
    EXPECT_TRUE(
        refused(run_scenario(mistake.scenario, 2), {concat(mistake.call, ":"), mistake.value}))
        << mistake.scenario;
  }
}

TEST(CollectiveJobs, ACheckPointsOutPrivateArraysOnceForEachLine) {
  EXPECT_TRUE(succeeded(run_scenario("private_arrays", 3)));
  const Outcome job = run_scenario("private_arrays", 3, "TRANSOM_CHECK=1");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_EQ(job.messages().size(), 2U) << job;
  EXPECT_TRUE(mentions(job.errors, {"PE 0: shmem_long_sum_reduce: source is not symmetric",
                                    "PE 2: shmem_long_broadcast: dest is not symmetric",
                                    "not portable", "(called at collectives.cpp:"}));
}

TEST(CollectiveJobs, ACheckRefusesAPrivateArrayThatEndsEarly) {
  EXPECT_TRUE(refused(run_scenario("short_private_dest", 2, "TRANSOM_CHECK=1"),
                      {"shmem_long_fcollect: dest (0x", "is not memory for all of 16 bytes"}));
}

TEST(CollectiveJobs, CountsMayPassTwoToThe31) {
  EXPECT_TRUE(succeeded(run_scenario("huge", 2, "TRANSOM_TRANSPORTS=shm")));
}

TEST(CollectiveJobs, SmallCollectivesBetweenTwoHostsTakeOneMessageEachWay) {
  for (const char* scenario : {"barriers", "reductions", "set_reductions"}) {
    const Outcome job = run_scenario(scenario, 2, "TRANSOM_TRANSPORTS=tcp TRANSOM_STATS=1");
    // The scenario makes 1,000 calls; the rest is start, end and the return of credits.
    EXPECT_GE(job.counter(0, "socket_sends"), 1000) << scenario;
    EXPECT_LE(job.counter(0, "socket_sends"), 1100) << scenario;
  }
}

TEST(CollectiveJobs, TheReceiverOfShortBroadcastsSendsNextToNothing) {
  const Outcome job = run_scenario("broadcasts", 2, "TRANSOM_TRANSPORTS=tcp TRANSOM_STATS=1");
  EXPECT_TRUE(job.counter(0, "socket_sends") <= 1020 && job.counter(1, "socket_sends") <= 20)
      << job.output;
}

TEST(CollectiveJobs, EachByteCrossesTheNetworkOnceForAHost) {
  for (const char* hosts : {"h1,h1,h1,h2,h2,h2", "h1,h2"}) {
    const Outcome job = shell_on_two_hosts(concat("TRANSOM_STATS=1 $launch -H ", hosts,
                                                  " -n 6 $build/tests/job/collectives two_levels"));
    EXPECT_EQ(job.status, 0) << job.output;
  }
}

TEST(CollectiveJobs, ALockIsPassedOnRightBehindThePutsThatItProtects) {
  const Outcome job = run_scenario("lock", 2, "TRANSOM_TRANSPORTS=tcp TRANSOM_STATS=1");
  EXPECT_EQ(job.status, 0) << job.output;
}

// Past 8 PEs a host has a tree. From 32 PEs on, the sizes of a collect on one host no longer fit a
// round; and from 32 hosts on, short blocks of an alltoall are forwarded.
TEST(CollectiveJobs, ManyPesMatchTheModel) {
  const std::string suite =
      " -n 35 $build/tests/api/collectives_test"
      " --gtest_filter='Collectives.DestMayBeTheSource:Collectives.Strides*'";
  for (const Outcome& job :
       {shell("$launch" + suite), shell_on_two_hosts("$launch -H h1,h1,h2" + suite)}) {
    EXPECT_TRUE(succeeded(job));
    EXPECT_TRUE(mentions(job.output, {"[  PASSED  ] 2 tests"}));
  }
  const Outcome job = shell(
      "TRANSOM_TRANSPORTS=tcp $launch -n 33 $build/tests/api/collectives_test "
      "--gtest_filter='Collectives.Strides*'");
  EXPECT_TRUE(succeeded(job));
  EXPECT_TRUE(mentions(job.output, {"[  PASSED  ] 1 test"}));
}

}  // namespace
}  // namespace transom::test
