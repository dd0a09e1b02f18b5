// Starting the programs of programs/, and judging what came of it. Every job has a network, a
// /dev/shm and a /run of its own.
#pragma once

#include <string>

#include "support/command.h"
#include "support/text_checks.h"

namespace transom::test {

// Runs a line of bash, in which these name programs:
//   $launch $scenario          the tests' launcher, and the scenarios linked for it
//   $oshrun $scenario_mpi      MPI's launcher, and the scenarios linked against the library
//   $oshcc $build $source      the compiler, and the tops of the two trees
Outcome shell(const std::string& script);

// The same, on the hosts h1 and h2 of contrib/lab/test-hosts.
Outcome shell_on_two_hosts(const std::string& script);

// Status 0, and no message from the library.
testing::AssertionResult succeeded(const Outcome& job);

// The library printed exactly one message, and it mentions all of `parts`.
testing::AssertionResult said_once(const Outcome& job, const Words& parts);

// That, and the job ended by itself with a failure.
testing::AssertionResult refused(const Outcome& job, const Words& parts);

// `count` PEs printed their process ids, and all of them end.
testing::AssertionResult no_survivors(const Outcome& job, size_t count);

}  // namespace transom::test
