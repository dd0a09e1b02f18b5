// transom-bench, which checks its data.
#include "base/words.h"
#include "job/jobs.h"

namespace transom::test {
namespace {

using Bench = LaunchedJob;
const Placement bench("Bench.*", {.isolated = true});

TEST_F(Bench, EveryBenchmarkRunsOnBothKindsOfMemory) {
  succeeds("oshrun -n 2 transom-bench --help");
  Words names;
  std::string line = "oshrun -n 3 transom-bench --csv --time 0.01 --memory both --sizes 3,8K";
  for (const std::string& entry : job().lines("^  [a-z]")) {
    line += " " + names.emplace_back(split(entry, " ")[0]);
  }
  expect(!names.empty(), "--help lists no benchmark");
  succeeds(line);
  for (const std::string& name : names) {
    expect_some_line("^" + name + ",heap,3,");
    expect_some_line("^" + name + ",global,3,");
  }
}

TEST_F(Bench, PrintsOsuColumns) {
  succeeds("oshrun -n 2 transom-bench --time 0.01 --sizes 1:4 put-latency get-bandwidth put-rate");
  expect_lines(3, R"(^# Size +(Latency \(us\)|Bandwidth \(MB/s\)|Messages/s)$)");
  expect_lines(9, "^[124] +[0-9.]+$");
}

TEST_F(Bench, NoticesALostByte) {
  succeeds("oshcc $source/contrib/bench/*.c $source/tests/tools/lossy_put.c -o bench");
  exits_with(1, "oshrun -n 2 ./bench --time 0.01 --sizes 1000 put-latency");
  expect_lines(1, "put-latency of 1000 bytes gave wrong data");
}

// Its PEs have one thread, so their streams are appended on the default context.
TEST_F(Bench, TheTwinsGetTheSameAnswers) {
  succeeds("oshcc -O2 $source/contrib/bench/comparison/twins.c -o twins");
  succeeds("TRANSOM_TRANSPORTS=tcp oshrun -n 2 ./twins add get p queue");
  expect_lines(4 * 14, "^[a-z]+,heap,8,[0-9.e-]+$");
}

TEST_F(Bench, RefusesBadInputOnce) {
  for (const std::string_view argument :
       {"--sizes=8x", "--sizes=4:2", "--memory=gpu", "--time=0", "put-latnecy"}) {
    exits_with(2, concat("oshrun -n 2 transom-bench ", argument));
    expect_lines(1, concat("^transom-bench: .*'", split(argument, "=").back(), "'; "));
  }
}

}  // namespace
}  // namespace transom::test
