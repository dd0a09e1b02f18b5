#include "support/rerun.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cctype>
#include <cstdio>
#include <filesystem>

namespace transom::test {
namespace {

std::string settings_in_environment() {
  std::string settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    const size_t value = variable.find('=') + 1;
    for (const char* prefix : {"TRANSOM_", "SHMEM_", "SMA_", "API_TEST_", "LAB_KERNEL=", "TSAN_"}) {
      if (!variable.starts_with(prefix)) continue;
      settings += variable.substr(0, value) + shell_word(variable.substr(value)) + " ";
    }
  }
  return settings;
}

class Adviser : public testing::EmptyTestEventListener {
 public:
  // Taken before any test can change them.
  const std::string settings = settings_in_environment();
  bool silent = false;

 private:
  void OnTestEnd(const testing::TestInfo& test) override {
    if (silent || !test.result()->Failed()) return;
    const std::string name = std::string(test.test_suite_name()) + "." + test.name();
    std::fputs(rerun_advice(name).c_str(), stdout);
  }
};

// GoogleTest owns it.
Adviser* const adviser = [] {
  auto* listener = new Adviser;
  testing::UnitTest::GetInstance()->listeners().Append(listener);
  return listener;
}();

}  // namespace

std::string rerun_advice(const std::string& test, const std::string& options) {
  std::error_code absent;  // a GPU bundle has no sources
  const std::string runner = std::filesystem::canonical(SOURCE_DIRECTORY "/tests/run", absent);
  if (absent) {
    return "To run it alone, set GTEST_FILTER=" + shell_word(test) + "\n";
  }
  return "To run it alone: cd " + shell_word(BUILD_DIRECTORY) + " && " + adviser->settings +
         shell_word(runner) + " " + options + shell_word(test) + "\n";
}

void omit_rerun_advice() { adviser->silent = true; }

std::string shell_word(const std::string& text) {
  bool plain = !text.empty();
  std::string quoted = "'";
  for (const char letter : text) {
    plain &= std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
             std::string_view("_./,:=-").find(letter) != std::string_view::npos;
    quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  }
  return plain ? text : quoted + "'";
}

}  // namespace transom::test
