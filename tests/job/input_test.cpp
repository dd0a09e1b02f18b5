// Mistakes in calls and in settings: one message, which names the call, the value and the cure.
#include "job/jobs.h"

namespace transom::test {
namespace {

struct BadCall {
  const char* name;
  Words message;
};

std::vector<BadCall> local_mistakes() {
  return {
      {"pe_too_large", {"shmem_long_p:", "PE 3", "from 0 to 2"}},
      {"pe_negative", {"shmem_long_g:", "PE -1", "from 0 to 2"}},
      {"stack_target", {"shmem_long_put:", "dest (0x", "not symmetric", "shmem_malloc"}},
      {"malloc_source", {"shmem_getmem:", "source (0x", "not symmetric", "shmem_malloc"}},
      {"stack_wait", {"shmem_long_wait_until:", "(0x", "not symmetric", "shmem_malloc"}},
      {"past_the_heap", {"shmem_putmem:", "1099511627776", "heap", "check the count"}},
      {"past_the_globals", {"shmem_getmem_nbi:", "1099511627776", "static", "check the count"}},
      {"negative_count", {"shmem_long_put:", "18446744073709551615", "negative"}},
      {"constant_target", {"shmem_long_p:", "(0x", "read-only", "source"}},
      {"null_source", {"shmem_putmem:", "source is NULL", "pass"}},
      {"null_target", {"shmem_putmem:", "dest is NULL", "pass"}},
      {"null_result", {"shmem_long_get:", "dest is NULL", "pass"}},
      {"misaligned", {"shmem_long_atomic_add:", "(0x", "multiple of 8"}},
      {"odd_alignment", {"shmem_align:", "24", "power of two"}},
      {"foreign_free", {"shmem_free:", "0x", "shmem_malloc"}},
  };
}

TEST(BadInput, OnEveryPe) {
  std::vector<BadCall> mistakes = local_mistakes();
  mistakes.insert(
      mistakes.end(),
      {{"put_before_init", {"shmem_long_p:", "before shmem_init", "call shmem_init"}},
       {"malloc_before_init", {"shmem_malloc:", "before shmem_init", "call shmem_init"}},
       {"get_after_finalize", {"shmem_long_g:", "after", "shmem_finalize", "call shmem_init"}},
       {"sizes_differ", {"shmem_malloc:", "100", "300", "same size"}},
       {"new_sizes_differ", {"shmem_realloc:", "100", "300", "same size"}},
       {"one_size_needs_growth", {"shmem_malloc:", "50000000", "same size"}},
       {"double_free", {"shmem_free:", "0x", "freed already"}}});
  for (const auto& [name, message] : mistakes) {
    EXPECT_TRUE(refused(shell(concat("$launch -n 3 $scenario bad_input ", name)), message)) << name;
  }
}

TEST(BadInput, OnOnePeWhileTheOthersWait) {
  for (auto [name, message] : local_mistakes()) {
    message.emplace_back("transom: PE 2: ");
    for (const char* transport : {"shm", "tcp"}) {
      const Outcome job = shell(concat("TRANSOM_TRANSPORTS=", transport,
                                       " $launch -n 3 $scenario bad_input_on_last ", name));
      EXPECT_TRUE(refused(job, message)) << name << " over " << transport;
    }
  }
}

TEST(Settings, ABadValueIsRefusedOnceByName) {
  for (const char* variable :
       {"SHMEM_SYMMETRIC_SIZE=abc", "SMA_SYMMETRIC_SIZE=-1", "SHMEM_SYMMETRIC_HEAP_SIZE=1,5G",
        "SHMEM_SYMMETRIC_SIZE=1e99", "TRANSOM_ATOMICS=fast"}) {
    EXPECT_TRUE(refused(shell(concat(variable, " $launch -n 3 $scenario hello")),
                        {"shmem_init:", variable, "use "}));
  }
  EXPECT_TRUE(refused(shell("$launch -n 2 $scenario hello : -e TRANSOM_RAILS=0 $scenario hello"),
                      {"PE 2:", "TRANSOM_RAILS=0"}));
}

TEST(Settings, ThoseThatMustAgreeAreRefusedWhenTheyDiffer) {
  for (const char* variable :
       {"TRANSOM_TRANSPORTS=tcp", "TRANSOM_ATOMICS=cpu", "TRANSOM_QUEUE_DEPTH=2",
        "TRANSOM_STAGING_SIZE=4K", "TRANSOM_STAGING_DEPTH=2"}) {
    const Outcome job =
        shell(concat("$launch -n 2 $scenario hello : -e ", variable, " $scenario hello"));
    EXPECT_TRUE(refused(job, {concat("PE 2 has ", variable), "same on every PE"}));
  }
}

TEST(Settings, SpellingAndLocalSettingsMayDiffer) {
  EXPECT_TRUE(succeeded(
      shell("$launch -e SHMEM_SYMMETRIC_SIZE=1M -e TRANSOM_TRANSPORTS=shm,tcp $scenario hello : "
            "-e SMA_SYMMETRIC_SIZE=1024k -e 'TRANSOM_TRANSPORTS=TCP, shm' -e TRANSOM_ATOMICS= "
            "-e TRANSOM_PEER_TIMEOUT=90 -e TRANSOM_RENDEZVOUS=copy $scenario hello")));
}

TEST(Settings, AMisspeltNameIsReportedOnceAndTheJobRuns) {
  for (const char* script : {"TRANSOM_STAT=1 $launch -n 3 $scenario repeated memfds",
                             "$launch $scenario hello : -n 2 -e TRANSOM_STAT=1 $scenario hello"}) {
    const Outcome job = shell(script);
    EXPECT_EQ(job.status, 0) << job;
    EXPECT_TRUE(said_once(job, {"TRANSOM_STAT is not", "TRANSOM_STATS"}));
  }
}

TEST(Settings, TheSymmetricSizeIsNeitherACeilingNorADemand) {
  const std::string start = " $launch -n 2 $scenario ";
  for (const std::string size : {"0", "20kk", "1000T"}) {
    const Outcome job = shell(concat("SHMEM_SYMMETRIC_SIZE=", size, start, "allocate 8"));
    EXPECT_TRUE(succeeded(job));
    EXPECT_TRUE(mentions(job.output, {"PE 0 got memory", "PE 1 got memory"}));
  }
}

TEST(Settings, VersionAndInfoArePrintedOnce) {
  const Outcome version = shell("SMA_VERSION= $launch -n 3 $scenario hello");
  EXPECT_EQ(version.status, 0) << version;
  EXPECT_TRUE(said_once(version, {"Transom ", "OpenSHMEM 1.6"}));

  const Outcome info = shell("SHMEM_INFO=0 TRANSOM_RAILS=2 $launch -n 3 $scenario hello");
  EXPECT_EQ(info.status, 0) << info;
  EXPECT_TRUE(mentions(info.errors, {"SHMEM_SYMMETRIC_SIZE=0", "TRANSOM_RAILS=2"}));
  EXPECT_EQ(info.errors.find("TRANSOM_RAILS"), info.errors.rfind("TRANSOM_RAILS"));
}

}  // namespace
}  // namespace transom::test
