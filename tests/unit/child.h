// For tests that lower a limit or change the process in some other way that cannot be undone.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace transom::test {

// Runs `child` in a forked process, and `parent` meanwhile. The test fails if the child does.
inline void in_child(
    const std::function<void()>& child, const std::function<void()>& parent = [] {}) {
  std::fflush(stdout);
  const pid_t process = fork();
  ASSERT_GE(process, 0);
  if (process == 0) {
    try {
      child();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  parent();
  int status = 0;
  ASSERT_EQ(waitpid(process, &status, 0), process);
  EXPECT_EQ(status, 0);
}

inline void lower_limit(int resource, size_t value) {
  rlimit limit{};
  ASSERT_EQ(getrlimit(resource, &limit), 0);
  limit.rlim_cur = value;
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

}  // namespace transom::test
