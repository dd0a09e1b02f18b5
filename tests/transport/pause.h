// A PE of an in-process job that serves nothing for a while.
#pragma once

#include <future>
#include <latch>

#include "control/control_plane.h"
#include "transport/job.h"

namespace transom::test {

// Holds the thread that serves a PE inside a handler. Its NIC and its kernel go on, as they do for
// a process that is stopped.
class Pause {
 public:
  Pause(Job& job, int pe) : control_(job[pe].local().control()) {
    control_.handle(ControlKind::read_group, [this](ControlRequest& request) {
      entered_.count_down();
      released_.wait();
      request.reply(Verdict::yes);
    });
    caller_ = std::async(std::launch::async, [&job, pe] {
      job[0].local().control().dial_patiently(pe, ControlKind::read_group).wait();
    });
    entered_.wait();
  }

  ~Pause() {
    released_.count_down();
    caller_.wait();
    control_.handle(ControlKind::read_group, {});
  }

 private:
  ControlPlane& control_;
  std::latch entered_{1};
  std::latch released_{1};
  std::future<void> caller_;
};

}  // namespace transom::test
