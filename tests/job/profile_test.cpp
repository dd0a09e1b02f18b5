// TRANSOM_PROFILE and TRANSOM_TRACE.
#include <csignal>
#include <filesystem>
#include <fstream>

#include "job/jobs.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

class Profiles : public LaunchedJob {
 protected:
  Profiles() { set("TRANSOM_PROFILE=new/out"); }

  // Checks the claims, as profile_holds.py takes them, and removes the profile.
  void profile_holds(const std::string& claims) {
    std::ofstream(scratch / "claims") << claims;
    execute("python3 $source/tests/job/profile_holds.py new/out <claims; rm -r new");
  }
};

const Placement profiles("Profiles.*", {.isolated = true, .mostly_waits = true});

TEST_F(Profiles, CountEveryKindOfCallExactly) {
  for (const char* route : {"shm", "tcp"}) {
    set(concat("TRANSOM_TRANSPORTS=", route));
    succeeds("$launch -n 3 $scenario profile_every_kind");
    expect_lines(1, "^transom: profile of 3 PEs over .*% computing");
    expect_lines(5, "^ +[0-9]+%  shmemx?_[a-z_]+ at profiled.c:[0-9]+: [0-9]+ call");
    expect_lines(1, "The report is /.*/new/out/report.html");
    // Each PE sends 141,660 bytes to the next. That sends it 88 by gets, and 800 from its handler.
    // The reduction and the alltoall take 56 from each PE to each other.
    profile_holds(concat(R"py(
      profile["version"] == 1 and trace is None
      tally("small put") == ("shmem_long_p", 15000, 120000)
      at("small put")["function"] == "every_kind" and at("small put")["seconds"] > 0
      tally("large put") == ("shmem_putmem", 3, 300000)
      tally("/* strided") == ("shmem_long_iput", 3, 72)
      tally("both") == ("shmem_long_put_signal", 3, 48)
      tally("signal alone") == ("shmem_signal_add", 3, 24)
      tally("/* get") == ("shmem_long_g", 21, 168)
      tally("later get") == ("shmem_long_get_nbi", 3, 96)
      tally("later add") == ("shmem_long_atomic_fetch_add_nbi", 3, 24)
      tally("increment") == ("shmem_int_atomic_fetch_inc", 3, 12)
      tally("/* reduce") == ("shmem_long_sum_reduce", 3, 120)
      tally("/* alltoall") == ("shmem_long_alltoall", 3, 144)
      tally("/* push") == ("shmemx_queue_push", 300, 4800)
      tally("in handler") == ("shmem_long_atomic_inc", 300, 2400)
      tally("in team") == ("shmem_ctx_char_p", 1, 1)
      all(at("/* " + name)["count"] == 3 for name in "allocate fence quiet wait lock first resumed".split())
      sites_at("paused") == []
      profile["bytes_between"] == [[0, 141716, 944], [944, 0, 141716], [141716, 944, 1]]
      {"least": 65536, "most": 131071, "count": 3} in profile["sizes"]
      {r["route"]: r["bytes"] for r in profile["routes"]} == {"self": 1, ")py",
                         route, "\": 3 * (141660 + 888)}"));
  }
}

TEST_F(Profiles, CountWhatCollectivesTakeFromEachPeToEach) {
  succeeds("$launch -n 3 $scenario profile_collectives");
  profile_holds(R"py(
    profile["bytes_between"] == [[0, 11001, 11001], [1110, 0, 11110], [1000, 1000, 0]]
    profile["routes"] == [])py");
}

TEST_F(Profiles, NeedNoRoomInTheHeap) {
  succeeds("$launch -n 6 prlimit --fsize=16000000 $scenario profile_full_heap");
  profile_holds(R"py(
    [row[0] for row in profile["bytes_between"]] == [0, 1, 2, 3, 4, 5]
    at("before the end")["pes"] == 6)py");
}

TEST_F(Profiles, CountThreadsThatHaveEndedAndNeedNoFinalize) {
  succeeds("$launch -n 2 $scenario profile_threads");
  profile_holds(R"py(tally("in thread") == ("shmem_long_p", 16000, 128000))py");
}

TEST_F(Profiles, GoOnThroughARestartAndAChangeOfDirectory) {
  succeeds("$launch -n 2 $scenario profile_restarts");
  profile_holds(R"py(tally("each start") == ("shmem_long_p", 4, 32))py");
}

TEST_F(Profiles, NameWhoArrivesLast) {
  succeeds("$launch -n 3 $scenario profile_uneven");
  expect_lines(1, "Waiting in shmem_barrier_all at profiled.c:[0-9]+ took .* PE 1 arrives last");
  profile_holds(R"py(
    at("/* uneven")["arrives_last"] == 1
    profile["pes"][1]["computing"] >= 2 and profile["pes"][0]["waiting"] > profile["pes"][0]["computing"]
    all(pe["computing"] + pe["moving"] + pe["waiting"] <= profile["seconds"] + 1e-6 for pe in profile["pes"]))py");
}

// With a trace every call is timed.
TEST_F(Profiles, AdviseAgainstBlockingGets) {
  succeeds(
      "TRANSOM_TRACE=on TRANSOM_TRANSPORTS=tcp $launch -n 2 $scenario profile_gets 5000 alone");
  expect_lines(1, "10000 blocking gets at profiled.c:[0-9]+ took [0-9]+% .*: use shmem_get_nbi");
}

TEST_F(Profiles, HaveABoundedTraceThatSaysWhatItDropped) {
  succeeds("TRANSOM_TRACE=on $launch -n 2 $scenario profile_gets 70000");
  profile_holds(R"py(
    at("/* loop")["count"] == 140000 and trace["otherData"]["dropped"] > 10000
    sum(event["ph"] == "X" for event in trace["traceEvents"]) + trace["otherData"]["dropped"] == 140002
    {(event["pid"], event.get("tid", 1)) for event in trace["traceEvents"]} == {(1, 1), (2, 1)}
    sum("calls dropped" in event["args"].get("name", "") for event in trace["traceEvents"]) == 2
    any(event["name"] == "shmem_sync_all" for event in trace["traceEvents"]))py");
}

TEST_F(Profiles, AreRefusedAtTheStartIfTheyCannotBeWritten) {
  execute("touch file; mkdir locked; mount -t tmpfs -o ro tmpfs locked");
  afterwards("umount locked");
  for (const char* directory : {"file", "file/below", "locked"}) {
    exits_with(1, concat("TRANSOM_PROFILE=", directory, " $launch -n 2 $scenario hello"));
    says_once(concat("shmem_init: TRANSOM_PROFILE=", directory, ": cannot .* that directory"));
  }
  exits_with(1, "TRANSOM_PROFILE= TRANSOM_TRACE=on $launch -n 2 $scenario hello");
  says_once("shmem_init: TRANSOM_TRACE is on.*set TRANSOM_PROFILE");
}

TEST_F(Profiles, OutliveTheRemovalOfTheirDirectory) {
  start(4, "late barrier");
  execute("rm -r new");
  signal(SIGUSR1, "[0-3]");
  finishes_well();
  profile_holds(R"py(len(profile["pes"]) == 4)py");
}

TEST_F(Profiles, NeverOverwriteAnother) {
  succeeds("$launch -n 2 $scenario profile_overtaken new/out/profile.json");
  expect_lines(1, "The report is /.*/new/out/run-2/report.html");
  exits_with(1, "$launch -n 2 $scenario hello");
  says_once("shmem_init: TRANSOM_PROFILE=new/out: it holds an earlier profile");
  EXPECT_EQ(read_file(scratch / "new/out/profile.json"), "theirs");
}

using ProfilesOfHosts = Profiles;
const Placement profiles_of_hosts("ProfilesOfHosts.*",
                                  {.hosts = 2, .mostly_waits = true, .obstacle = [] {
                                     const bool has = std::filesystem::exists("/proc/self/ns/time");
                                     return std::string(has ? ""
                                                            : "the kernel has no time namespaces");
                                   }});

// PE 1's clock is an hour ahead. Neither PE can leave the sync before the other has entered it.
TEST_F(ProfilesOfHosts, AlignTheClocksOfATrace) {
  succeeds(
      "TRANSOM_TRACE=on $launch -H h1,h2 $scenario profile_gets 10 : "
      "unshare --time --monotonic 3600 --fork $scenario profile_gets 10");
  profile_holds(R"py(
    trace["otherData"]["dropped"] == 0 and len(profile["hosts"]) == 2
    len(syncs := [event for event in trace["traceEvents"] if event["name"] == "shmem_sync_all"]) == 2
    max(event["ts"] for event in syncs) < min(event["ts"] + event["dur"] for event in syncs) + 50000)py");
}

#ifndef SANITIZED
// The program is built as a user's is, and linked against the installed form of the library.
TEST_F(Profiles, NameTheLineOfALibraryThatIsUnloaded) {
  set("OMPI_MCA_pml=ob1");
  set("OMPI_MCA_btl=self,vader");
  const std::string build = "$oshcc -g $source/tests/job/programs/plugin.c ";
  execute(build + "; " + build + "-DPLUGIN -shared -fPIC -o plugin.so");
  succeeds("$oshrun -n 1 ./a.out");
  profile_holds(R"py(tally("in the plugin") == ("shmem_long_p", 1, 8))py");
}

TEST_F(Profiles, KeepOddNamesAndSeeThroughOverloads) {
  set("OMPI_MCA_pml=ob1");
  set("OMPI_MCA_btl=self,vader");
  execute("oshc++ -g $source/tests/job/programs/odd_names.cpp");
  succeeds("$oshrun -n 2 ./a.out");
  EXPECT_EQ(read_file(scratch / "new/out/report.html").find("<img"), std::string::npos);
  profile_holds(R"py(
    len(puts := [site for site in profile["sites"] if site["call"] == "shmem_long_p"]) == 1
    puts[0]["file"].endswith('</script><img src=x onerror=alert(1)>"\\\ufffd\u00e9&amp;.cpp')
    puts[0]["line"] == 701 and puts[0]["function"] == "Key::operator<(Key const&) const")py");

  unset("TRANSOM_PROFILE");
  fails("./a.out wrong");
  says_once(R"(shmem_long_p: PE 99 .*called at .*\.cpp:701 in Key::operator<)");
}
#endif

}  // namespace
}  // namespace transom::test
