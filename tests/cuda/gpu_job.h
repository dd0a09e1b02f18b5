// The fixtures of this folder. Here $scenario is the program of programs/.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "job/jobs.h"

namespace transom::test {

// A real driver may be found only through the search path, which LaunchedJob drops.
inline const std::string driver_path = [] {
  const char* path = std::getenv("LD_LIBRARY_PATH");
  return path != nullptr ? path : "";
}();

class GpuJob : public LaunchedJob {
 protected:
  explicit GpuJob(bool on_double) : library_path_(driver_path) {
    if (on_double) library_path_ = path_with(built_path("tests/cuda/double"));
    if (!library_path_.empty()) set("LD_LIBRARY_PATH=" + library_path_);
    set("TRANSOM_STATS=1");
    set("TRANSOM_TRANSPORTS=shm");
    set("TRANSOM_TCP_INTERFACES=lo");
    set("scenario=" + built_path("tests/cuda/scenario"));
    set("launch=" + patient_launcher());
  }

  static std::string patient_launcher() { return launcher_path() + " -t 240"; }

  // The search path with a directory before the rest.
  std::string path_with(const std::string& directory) const {
    return library_path_.empty() ? directory : directory + ":" + library_path_;
  }

  // The setting that runs at most that share of a scenario's cases.
  static std::string some(int percent) {
    const char* most = std::getenv("API_TEST_PERCENT");
    return concat("API_TEST_PERCENT=", std::min(percent, most != nullptr ? std::atoi(most) : 100));
  }

  void passes(int pes, const std::string& scenario, const std::string& settings = "") {
    succeeds(concat(settings, " $launch -n ", pes, " $scenario ", scenario));
  }

  void passes_on_each(int pes, const std::string& scenario, const std::string& settings = "") {
    over("shm,tcp", [&] { passes(pes, scenario, settings); });
  }

  // The library ends a job of two PEs, and says why once.
  void ends(const char* pattern, const std::string& scenario, const std::string& settings = "") {
    exits_with(1, concat(settings, " $launch -n 2 $scenario ", scenario));
    expect_lines(1, concat("^transom: .*", pattern));
  }

 private:
  std::string library_path_;
};

class DriverDouble : public GpuJob {
 protected:
  DriverDouble() : GpuJob(true) {}
};

}  // namespace transom::test
