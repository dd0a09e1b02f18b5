// A PE with a heap and no program, for `transom-info --check`. A peer that fails ends nothing but
// the operations to it.
#pragma once

#include <functional>

#include "pe/local_pe.h"

namespace transom {

// The PEs end without a goodbye, as a broken link would lose it. So they must meet first.
class BarePe {
 public:
  // Collective; throws JobError.
  BarePe(Bootstrap& bootstrap, const Settings& settings, size_t heap_size);

  LocalPe& local() { return local_; }
  const LocalPe& local() const { return local_; }

 private:
  const StaticData no_statics_{};
  JobState job_;
  LocalPe local_;
};

// Runs `steps`, and makes their operations to `pe` throw after three peer timeouts. If the PE keeps
// counters, each rendezvous that begins in that time earns as much again.
void run_with_patience(LocalPe& local, int pe, const std::function<void()>& steps);

}  // namespace transom
