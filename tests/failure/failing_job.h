// The fixture of this folder.
#pragma once

#include <csignal>

#include "job/jobs.h"

namespace transom::test {

using namespace std::chrono_literals;

class FailingJob : public LaunchedJob {
 protected:
  FailingJob() {
    set("TRANSOM_STATS=1");
    set("launch=" + sparing_launcher());
  }

  // It kills nobody, so each PE that ends has done so by itself.
  static std::string sparing_launcher() { return launcher_path() + " -t 120 -f wait"; }

  void survived(size_t count) {
    finish();
    expect_lines(count, "^PE [0-9]+ survived");
    expect_lines(count, "^launch: PE [0-9]+ finished");
  }
};

}  // namespace transom::test
