#include "transport/child.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "base/error.h"

namespace transom::test {
namespace {

// Flushed first, or the child would print the parent's output again.
pid_t flush_and_fork() {
  std::fflush(nullptr);
  return fork();
}

}  // namespace

Child::Child(const std::function<void()>& body) : id_(flush_and_fork()) {
  if (id_ < 0) fail("cannot fork: ", Errno{errno});
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A change of user clears that request, and fork has cleared the parent's alarm.
  alarm(300);
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << "the child threw: " << error.what();
  }
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

Child::~Child() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  next_status(0);
}

bool Child::stopped() { return WIFSTOPPED(next_status(WUNTRACED)); }

void Child::resume() const { kill(id_, SIGCONT); }

bool Child::passed() { return next_status(0) == 0; }

int Child::next_status(int options) {
  int status = -1;
  if (id_ == 0 || waitpid(id_, &status, options) != id_) return -1;
  if (!WIFSTOPPED(status)) id_ = 0;
  return status;
}

}  // namespace transom::test
