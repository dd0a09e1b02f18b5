// Programs that are built as a user would build them, with oshcc.
#include "job/jobs.h"

namespace transom::test {
namespace {

// /run is the job's own, and so serves as its scratch directory.
Outcome in_scratch(const std::string& script) {
  return shell("cd /run; programs=$source/tests/job/programs\n" + script);
}

Outcome run_globals(const std::string& flags, const std::string& arguments = "") {
  return in_scratch(
      concat("$oshcc $programs/globals.c ", flags, "; $oshrun -n 2 ./a.out ", arguments));
}

TEST(Linking, GlobalsAreMappedInEveryKindOfExecutable) {
  for (const char* flags : {"-fPIE -pie -O2", "-fno-PIE -no-pie", "-fPIE -pie -Wl,-z,relro,-z,now",
                            "-Wl,-z,norelro,--build-id=none", "-Wl,-z,max-page-size=0x200000"}) {
    EXPECT_TRUE(succeeded(run_globals(flags))) << flags;
  }
}

TEST(Linking, WithLld) {
  if (shell("command -v ld.lld").status != 0) GTEST_SKIP() << "lld is not installed";
  EXPECT_TRUE(succeeded(run_globals("-fuse-ld=lld -Wl,-z,now")));
  EXPECT_TRUE(succeeded(run_globals("-fuse-ld=lld -fno-PIE -no-pie")));
}

#ifdef __x86_64__
TEST(Linking, HugeUntouchedArraysTakeNoMemory) {
  const std::string build = "$oshcc $programs/globals.c -mcmodel=medium -DZEROS=0x18000000L\n";
  EXPECT_TRUE(succeeded(in_scratch(build + "TRANSOM_GLOBALS=shared $oshrun -n 2 ./a.out")));
  const Outcome small_host =
      in_scratch(build +
                 "sed 's/^MemTotal:.*/MemTotal: 4194304 kB/' /proc/meminfo >meminfo\n"
                 "mount --bind meminfo /proc/meminfo; SHMEM_INFO=1 $oshrun -n 2 ./a.out private");
  EXPECT_EQ(small_host.status, 0) << small_host;
  EXPECT_TRUE(mentions(small_host.errors, {"private: they are 3"}));
}
#endif

TEST(Linking, GlobalsThatCannotBeMappedStillWorkAndInfoSaysWhy) {
  const std::string run = "; SHMEM_INFO=1 $oshrun -n 2 ./a.out private";
  for (const auto& [script, reason] : std::initializer_list<std::pair<std::string, const char*>>{
           {"cc -shared -fPIC $programs/early_thread.c -o /run/early.so\n"
            "$oshcc $programs/globals.c -Wl,--no-as-needed -ltransom /run/early.so" +
                run,
            "started threads"},
           {"export ASAN_OPTIONS=detect_leaks=0; $oshcc -fsanitize=address $programs/globals.c" +
                run,
            "sanitizer"},
           {"export TRANSOM_GLOBALS=private; $oshcc $programs/globals.c" + run,
            "TRANSOM_GLOBALS is private"},
           {"$oshcc $programs/globals.c" + run + " closed", "closed"}}) {
    const Outcome job = in_scratch(script);
    EXPECT_EQ(job.status, 0) << job;
    EXPECT_TRUE(mentions(job.errors, {reason}));
  }
}

TEST(Linking, AProgramThatCouldTellSharedGlobalsKeepsItsOwn) {
  for (const auto& [hazard, reason] : std::initializer_list<std::pair<const char*, const char*>>{
           {"FORK", "the executable calls fork"},
           {"DISCARD", "the executable calls madvise"},
           {"GUARD", "the executable calls mprotect"},
           {"STATIC_STACK", "the executable calls makecontext"},
           {"ALLOCATOR", "an allocator of its own"}}) {
    const Outcome job = in_scratch(
        concat("$oshcc -D", hazard, " $programs/hazards.c; SHMEM_INFO=1 $oshrun -n 2 ./a.out"));
    EXPECT_EQ(job.status, 0) << hazard << ": " << job;
    EXPECT_TRUE(mentions(job.errors, {"global variables are private", reason}));
  }
}

TEST(Linking, MemoryThatIsMappedOverGlobalsIsNoticed) {
  const std::string build = "$oshcc -DREMAP $programs/hazards.c; ";
  const Outcome early = in_scratch(build + "SHMEM_INFO=1 $oshrun -n 2 ./a.out early");
  EXPECT_EQ(early.status, 0) << early;
  EXPECT_TRUE(mentions(early.errors, {"private: the program mapped other memory"}));
  EXPECT_TRUE(mentions(in_scratch(build + "$oshrun -n 2 ./a.out").errors,
                       {"old pages; set TRANSOM_GLOBALS=private"}));
}

TEST(Linking, TheProgramsOwnLibrariesCountToo) {
  const Outcome job = in_scratch(
      "$oshcc -DDISCARD -shared -fPIC -Dmain=unused $programs/hazards.c -o /run/libown.so\n"
      "$oshcc $programs/globals.c -Wl,--no-as-needed /run/libown.so\n"
      "SHMEM_INFO=1 $oshrun -n 2 ./a.out private; TRANSOM_GLOBALS=shared $oshrun -n 2 ./a.out");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_TRUE(mentions(job.errors, {"libown.so calls madvise"}));
}

TEST(Linking, ALibrarysConstructorMayStartOpenShmem) {
  const std::string start =
      "$oshcc -shared -fPIC $programs/starter.c -o /run/starter.so\n"
      "echo 'int main(void) { return 0; }' >empty.c; $oshcc empty.c -Wl,--no-as-needed "
      "/run/starter.so\n"
      "$oshrun -n 2 env AT_EXIT=";
  for (const char* call : {"nothing", "finalize"})
    EXPECT_TRUE(succeeded(in_scratch(start + call + " ./a.out"))) << call;
  const Outcome late = in_scratch(start + "barrier ./a.out");
  EXPECT_TRUE(late.status != 0 && !late.timed_out) << late;
  EXPECT_TRUE(mentions(late.errors, {"shmem_barrier_all", "register it with atexit"}));
}

TEST(Linking, AStaticCLibraryKeepsGlobalsPrivate) {
  const Outcome job = in_scratch(
      "command=$($build/bin/oshc++ -show)\n"
      "${command%% -I*} -std=c++20 -static -pthread -I$source/src $programs/why_private.cpp "
      "$build/.libs/libinternal.a -ldl; ./a.out");
  if (mentions(job.errors, {"cannot find -l"}))
    GTEST_SKIP() << "static libraries are not installed";
  EXPECT_TRUE(mentions(job.output, {"linked statically"})) << job;
}

TEST(Linking, TwoExecutablesShareTheHeapButNoGlobals) {
  const std::string start = "other=$build/tests/job/scenario_other; $oshrun -n 1 $scenario_mpi ";
  EXPECT_TRUE(succeeded(shell(start + "heap_only : -n 1 $other heap_only")));
  EXPECT_TRUE(refused(shell(start + "hello : -n 1 $other hello"),
                      {"shmem_long_p:", "different executable", "shmem_malloc"}));
}

TEST(Linking, WithoutBuildIdsExecutablesAreToldApartByContent) {
  const Outcome job = in_scratch(
      "$oshcc -Wl,--build-id=none $programs/globals.c -o one; cp one copy\n"
      "$oshrun -n 1 ./one : -n 1 ./copy; echo copies agree\n"
      "sed 's/initialized = 5/initialized = 4/' $programs/globals.c >globals.c\n"
      "$oshcc -Wl,--build-id=none -I$programs globals.c -o two\n"
      "$oshrun -n 1 ./one : -n 1 ./two");
  EXPECT_TRUE(mentions(job.output, {"copies agree"})) << job;
  EXPECT_TRUE(refused(job, {"different executable"}));
}

TEST(Linking, WithNoLauncherThereIsOneSilentPe) {
  for (const char* script : {"env -i $scenario_mpi hello",
                             "env -i $build/tests/job/loader $build/.libs/libtransom.so"}) {
    const Outcome job = shell(script);
    EXPECT_TRUE(succeeded(job));
    EXPECT_EQ(job.output, "PE 0 of 1\n");
    EXPECT_EQ(job.errors, "");
  }
}

TEST(Linking, DlopenWorksUnderTheLauncher) {
  const Outcome job =
      shell("SHMEM_INFO=1 $oshrun -n 2 $build/tests/job/loader $build/.libs/libtransom.so");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_TRUE(mentions(job.output, {"PE 0 of 2", "PE 1 of 2"}));
  EXPECT_TRUE(mentions(job.errors, {"loaded by dlopen"}));
}

// programs/interpreter.c explains the letters. The last binding of OpenSHMEM names MPI first.
TEST(Linking, BindingsOfMpiAndOpenShmemLoadInAnyOrderAndInSilence) {
  const Outcome job = in_scratch(R"(
    libraries=$($oshcc --showme:link); mpi=${libraries/-ltransom/}
    cc -shared -fPIC -Wl,-z,relro,-z,now $($oshcc --showme:compile) $programs/mpi_binding.c $mpi -o mpi.so
    cc -shared -xc /dev/null -Wl,--no-as-needed $mpi -ltransom -o shmem.so
    run() { echo "$2"; $oshrun -n 2 $build/tests/job/interpreter "$1" /run/mpi.so "$2"; }
    for steps in MSusm MSums SQusm BSQus SQsum SsX Sg; do run $build/.libs/libtransom.so $steps; done
    run /run/shmem.so SQusm)");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_EQ(job.errors, "") << job;
}

TEST(Linking, OnlyAPythonModuleSeesTheMacrosForShmem4py) {
  const Outcome job = in_scratch(R"(
    macros() { echo '#include <shmem.h>' | $oshcc "$@" -E -dM - | grep -c PySHMEM_HAVE_ || true; }
    macros; macros -DPy_PYTHON_H)");
  EXPECT_EQ(job.output, "0\n20\n") << job;
}

TEST(Linking, AnMpiProfilerSeesMpiStartAndEndOnceWhereverItIs) {
  const std::string build =
      "libraries=$($oshcc --showme:link)\n"
      "cc -shared -fPIC $($oshcc --showme:compile) $programs/mpi_profiler.c -o /run/profiler.so "
      "${libraries/-ltransom/}\n"
      "$oshcc $programs/with_mpi.c -Wl,--no-as-needed ";
  for (const char* place : {"-ltransom /run/profiler.so", "/run/profiler.so -ltransom",
                            "$programs/mpi_profiler.c", "; preload=/run/profiler.so"}) {
    const Outcome job = in_scratch(concat(build, place,
                                          "\nfor steps in SMms MSsm; do $oshrun -n 1 env "
                                          "LD_PRELOAD=${preload:-} ./a.out $steps; done"));
    EXPECT_TRUE(succeeded(job)) << place;
    EXPECT_EQ(job.output,
              "the profiler starts\nthe profiler ends\nthe profiler starts\nthe profiler ends\n")
        << place;
  }
  const Outcome pure =
      in_scratch(build + "; $oshrun -n 1 env LD_PRELOAD=/run/profiler.so $scenario_mpi hello");
  EXPECT_EQ(pure.output, "the profiler starts\nPE 0 of 1\nthe profiler ends\n") << pure;
  const Outcome unfinalized =
      in_scratch(build +
                 "\necho 'void start_pes(int); int main(void) { start_pes(0); return 0; }' >old.c\n"
                 "$oshcc old.c; $oshrun -n 1 env LD_PRELOAD=/run/profiler.so ./a.out");
  EXPECT_EQ(unfinalized.output, "the profiler starts\nthe profiler ends\n") << unfinalized;
}

TEST(Linking, WithMpiFirstOnTheLineMpiGoesFirstAndEndsLast) {
  // oshcc would put MPI's libraries in their right place, if it recognised them.
  const std::string start =
      "libraries=$($oshcc --showme:link); mpi=${libraries#*-ltransom}\n"
      "$oshcc $programs/with_mpi.c ${mpi// -l/ -Wl,-l}; $oshrun -n 2 ./a.out ";
  EXPECT_TRUE(succeeded(in_scratch(start + "MSsSsm")));
  EXPECT_TRUE(succeeded(in_scratch(start + "MSms")));
  EXPECT_TRUE(
      said_once(in_scratch(start + "Ss"), {"call MPI_Init first", "link Transom before MPI"}));
  const Outcome late = in_scratch(start + "MmSs");
  EXPECT_TRUE(late.status != 0 && !late.timed_out) << late;
  EXPECT_TRUE(mentions(late.errors, {"MPI has been finalized", "before MPI_Finalize"}));
}

}  // namespace
}  // namespace transom::test
