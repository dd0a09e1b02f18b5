// main() for suites in which every PE runs every test, between one shmem_init_thread and one
// shmem_finalize. A barrier ends each test. PE 0 prints the report, and a test fails there if it
// failed on any PE. A failed ASSERT ends the job, because its PE has left the others behind.
#include <gtest/gtest.h>
#include <shmem.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "support/rerun.h"

namespace {

int failed_pe = -1;  // on PE 0: another PE on which the current test failed

std::array<char, 64> host;

// The options with which tests/run starts a job like this one.
std::string job_options() {
  std::string hosts;
  bool one_host = true;
  for (int pe = 0; pe < shmem_n_pes(); ++pe) {
    decltype(host) name{};
    shmem_getmem(name.data(), host.data(), host.size(), pe);
    one_host &= name == host;
    hosts += (pe == 0 ? "" : ",") + std::string(name.data());
  }
  const bool mpi = std::string_view(program_invocation_name).ends_with("_mpi");
  return (mpi ? "--mpi " : "") +
         (one_host ? "-n " + std::to_string(shmem_n_pes()) : "-H " + hosts) + " ";
}

void advise(const std::string& test) {
  std::fputs(transom::test::rerun_advice(test, job_options()).c_str(), stdout);
  std::fflush(stdout);
}

class EveryPe : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    if (pe_ != 0) {
      std::printf("%s:%d: Failure on PE %d in %s\n%s\n",
                  result.file_name() != nullptr ? result.file_name() : "unknown file",
                  result.line_number(), pe_, name_.c_str(), result.message());
      std::fflush(stdout);
    }
    if (result.fatally_failed()) {
      std::printf("[  FAILED  ] %s on PE %d, which ends the job\n", name_.c_str(), pe_);
      std::fflush(stdout);
      advise(name_);
      // GoogleTest holds a mutex here, and an exit that ran its destructor would abort.
      std::_Exit(EXIT_FAILURE);
    }
  }

  // Listeners hear of an end last to first, so the printer learns of a failure added here.
  void OnTestEnd(const testing::TestInfo& test) override {
    if (pe_ != 0 && test.result()->Failed()) shmem_int_p(&failed_pe, pe_, 0);
    shmem_barrier_all();
    if (failed_pe >= 0) ADD_FAILURE() << "failed on PE " << failed_pe;
    if (pe_ == 0 && test.result()->Failed()) advise(name_);
    failed_pe = -1;
    shmem_barrier_all();
  }

  int pe_ = shmem_my_pe();
  std::string name_;
};

}  // namespace

int main(int argc, char** argv) {
  gethostname(host.data(), host.size() - 1);
  transom::test::omit_rerun_advice();
  int provided = SHMEM_THREAD_SINGLE;
  const char* threads = std::getenv("API_TEST_THREADS");
  const bool single = threads != nullptr && std::string_view(threads) == "single";
  const int level = single ? SHMEM_THREAD_SINGLE : SHMEM_THREAD_MULTIPLE;
  if (shmem_init_thread(level, &provided) != 0 || provided < level) {
    std::fputs("shmem_init_thread did not provide the level that was asked for\n", stderr);
    return EXIT_FAILURE;
  }
  testing::InitGoogleTest(&argc, argv);
  // The default comes from each PE's clock, and all must shuffle alike.
  if (testing::GTEST_FLAG(random_seed) == 0) testing::GTEST_FLAG(random_seed) = 1;

  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (shmem_my_pe() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    delete listeners.Release(listeners.default_xml_generator());
  }
  listeners.Append(new EveryPe);
  const int status = RUN_ALL_TESTS();

  // The launcher kills the others as soon as one PE returns a failure.
  std::fflush(stdout);
  shmem_finalize();
  return status;
}
