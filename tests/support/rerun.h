// After each test that fails, every GoogleTest program prints the command that runs it alone.
#pragma once

#include <string>

namespace transom::test {

// The line with that command. `options` are those of tests/run, each with a blank after it.
std::string rerun_advice(const std::string& test, const std::string& options = "");

// For a main() that prints the advice itself.
void omit_rerun_advice();

// `text`, quoted if a shell would otherwise take it apart.
std::string shell_word(const std::string& text);

}  // namespace transom::test
