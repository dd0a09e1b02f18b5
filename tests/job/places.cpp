#include "job/places.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <list>

#include "base/words.h"
#include "support/command.h"
#include "support/rerun.h"
#include "support/text_checks.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* in_place_flag = "--in-place";
constexpr size_t most_at_once = 8;

struct PlacedTests {
  std::string pattern;
  Place place;
  Words chosen{};
};

std::vector<PlacedTests>& placements() {
  static std::vector<PlacedTests> all;
  return all;
}

bool has_active_device() {
  std::error_code none;
  for (const auto& device : std::filesystem::directory_iterator("/sys/class/infiniband", none)) {
    for (const auto& port : std::filesystem::directory_iterator(device.path() / "ports", none)) {
      if (read_file(port.path() / "state").find("ACTIVE") != std::string::npos) return true;
    }
  }
  return false;
}

// The lab's scripts take a command as one line.
Words inside(Words script, const Words& command) {
  std::string line = "exec";
  for (const std::string& word : command) line += " " + shell_word(word);
  script.push_back(line);
  return script;
}

Words in_guest(const char* kernel, int devices, const Words& command) {
  return inside({"env", concat("LAB_KERNEL=", kernel), concat("LAB_DEVICES=", devices),
                 source_path("contrib/lab/rdma-lab")},
                command);
}

Words on_hosts(int count, const Words& command) {
  return inside({source_path("contrib/lab/test-hosts"), std::to_string(count)}, command);
}

Words command_for(const std::string& name, const Place& place) {
  Words test{std::filesystem::read_symlink("/proc/self/exe"),
             in_place_flag,
             "--gtest_filter=" + name,
             "--gtest_repeat=1",
             "--gtest_color=no",
             "--gtest_also_run_disabled_tests"};
  if (place.part == "verbs") return has_active_device() ? test : in_guest("stable", 2, test);
  if (place.part == "verbs-hosts") {
    if (std::filesystem::exists("/sys/class/infiniband/rxe_h1")) return test;
    const bool in_a_guest = std::filesystem::exists("/lab/started");
    return in_a_guest ? on_hosts(3, test) : in_guest("recent", 1, on_hosts(3, test));
  }
  if (place.hosts > 0) return on_hosts(place.hosts, test);
  if (place.isolated) test.insert(test.begin(), source_path("contrib/lab/isolate"));
  return test;
}

// Runs the chosen tests as child processes, and reports them as GoogleTest does.
class Dispatcher : public testing::EmptyTestEventListener {
 public:
  explicit Dispatcher(std::string part) : part_(std::move(part)) {}

 private:
  struct Child {
    Child(const std::string& test, const Place& place)
        : name(test), command({.words = command_for(test, place), .limit = 900s}) {}

    std::string name;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
    RunningCommand command;
  };

  // GoogleTest has applied its filter and shards by now. It must not go on to run the tests here.
  void OnTestProgramStart(const testing::UnitTest& all) override {
    for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) unsetenv(name);
    placements().push_back({"*", {}});
    for (int i = 0; i < all.total_test_suite_count(); ++i) choose_from(*all.GetTestSuite(i));
    for (int round = 0; round != testing::GTEST_FLAG(repeat); ++round) {
      for (const bool waiting : {true, false}) {
        for (const PlacedTests& tests : placements()) {
          if (tests.place.mostly_waits == waiting && !tests.chosen.empty()) run(tests);
        }
        make_room(1);
      }
    }
    std::cout << "[  PASSED  ] " << passed_ << " tests.\n";
    for (const std::string& name : failed_) std::cout << "[  FAILED  ] " << name << '\n';
    std::cout.flush();
    std::_Exit(failed_.empty() ? EXIT_SUCCESS : EXIT_FAILURE);
  }

  void choose_from(const testing::TestSuite& suite) {
    for (int i = 0; i < suite.total_test_count(); ++i) {
      if (!suite.GetTestInfo(i)->should_run()) continue;
      const std::string name = concat(suite.name(), ".", suite.GetTestInfo(i)->name());
      PlacedTests& tests = *std::find_if(
          placements().begin(), placements().end(),
          [&](const PlacedTests& each) { return matches_pattern(name, each.pattern); });
      if (part_.empty() || tests.place.part == part_) tests.chosen.push_back(name);
    }
  }

  void run(const PlacedTests& tests) {
    const std::string obstacle = tests.place.obstacle != nullptr ? tests.place.obstacle() : "";
    if (!obstacle.empty()) {
      std::cout << "[ RUN      ] " << tests.pattern << '\n'
                << obstacle << "\n[  SKIPPED ] " << tests.pattern << std::endl;
      return;
    }
    for (const std::string& name : tests.chosen) {
      make_room(tests.place.mostly_waits ? most_at_once : 1);
      children_.emplace_back(name, tests.place);
    }
  }

  // Returns when fewer than `count` tests are running.
  void make_room(size_t count) {
    while (children_.size() >= count) {
      children_.front().command.collect(children_.size() > 1 ? 100ms : 1s);
      for (auto child = children_.begin(); child != children_.end();) {
        child->command.collect(0ms);
        const bool over = child->command.has_ended() || child->command.is_overdue();
        if (over) report(*child);
        child = over ? children_.erase(child) : std::next(child);
      }
    }
  }

  // The verdict is given here, because a child may crash or hang without giving one.
  void report(const Child& child) {
    const Outcome& outcome = child.command.outcome();
    const bool ended_well = child.command.has_ended() && outcome.status == 0;
    const bool passed = ended_well && !outcome.lines(R"(^\[       OK \])").empty();
    const bool skipped = ended_well && !outcome.lines(R"(^\[  SKIPPED \])").empty();
    std::cout << "[ RUN      ] " << child.name << '\n';
    for (const std::string_view line : split(outcome.output, "\r\n")) {
      const bool is_frame = line.size() > 11 && line[0] == '[' && line[11] == ']';
      if (is_frame || line.starts_with("Note: Google Test") || line == " 1 FAILED TEST") continue;
      std::cout << line << '\n';
    }
    std::cout << outcome.errors;
    if (passed) ++passed_;
    if (!passed && !skipped) {
      failed_.push_back(child.name);
      if (!child.command.has_ended()) std::cout << "The test ran out of time.\n";
      if (outcome.status > 1) std::cout << "The test ended with status " << outcome.status << ".\n";
      std::cout << rerun_advice(child.name);
    }
    const char* verdict = passed ? "[       OK ] " : skipped ? "[  SKIPPED ] " : "[  FAILED  ] ";
    std::cout << verdict << child.name << " ("
              << (std::chrono::steady_clock::now() - child.started) / 1ms << " ms)" << std::endl;
  }

  std::string part_;  // empty: any
  std::list<Child> children_;
  size_t passed_ = 0;
  Words failed_;
};

}  // namespace

Placement::Placement(const char* pattern, const Place& place) {
  placements().push_back({pattern, place});
}

}  // namespace transom::test

int main(int argc, char** argv) {
  using namespace transom::test;
  testing::InitGoogleTest(&argc, argv);
  pass_signals_to_commands();
  omit_rerun_advice();
  const std::string option = argc > 1 ? argv[1] : "";
  if (option == in_place_flag) return RUN_ALL_TESTS();

  const std::string filter = testing::GTEST_FLAG(filter);
  std::string part = filter.empty() || filter == "*" || filter.starts_with('-') ? "host" : "";
  if (option.starts_with("--part=")) part = option.substr(option.find('=') + 1);
  if (argc > (option.starts_with("--part=") ? 2 : 1)) {
    std::cerr << "usage: " << argv[0] << " [--part=NAME] [GoogleTest's options]\n";
    return 2;
  }
  testing::UnitTest::GetInstance()->listeners().Append(new Dispatcher(part));
  return RUN_ALL_TESTS();
}
