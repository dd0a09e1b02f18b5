// TRANSOM_PROFILE: when the process records, and which recorder a thread uses. A profile goes on
// through a finalize and a later init, unless a communicator changes the PEs.
#pragma once

#include "base/settings.h"
#include "bootstrap/bootstrap.h"

namespace transom {

class LocalPe;
class Recorder;
class Runtime;

class Profiling : Immovable {
 public:
  // Collective; throws JobError if the profile could not be written.
  Profiling(Bootstrap& bootstrap, const Settings& settings);
  ~Profiling() { stop(); }

  void start() const;
  void stop() const;

  // Collective, once stopped and once all PEs are in their last finalize. PE 0 writes the files and
  // prints the summary.
  void finish(Runtime& runtime) const;
  // In its place, if PEs have failed.
  void forgo(const LocalPe& local) const;

 private:
  bool wanted_;
};

// For shmem_pcontrol. The choice holds for later starts too.
void pause_profile(bool paused);

// Null until the thread has called take_recorder().
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Recorder* thread_recorder;
Recorder& take_recorder();

}  // namespace transom
