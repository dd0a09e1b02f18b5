#include "runtime/profiling.h"

#include <pthread.h>
#include <unistd.h>

#include "base/log.h"
#include "profile/directory.h"
#include "profile/json.h"
#include "profile/recorders.h"
#include "profile/report_page.h"
#include "profile/summary.h"
#include "runtime/profile_gather.h"
#include "runtime/runtime.h"

namespace transom {

constinit thread_local Recorder* thread_recorder = nullptr;

namespace {

// Nothing of it is destroyed, since threads may make calls until the process is gone.
struct ProcessProfile {
  pid_t process = 0;
  Recorders* recorders = nullptr;
  ProfileDirectory* directory = nullptr;  // on PE 0
  pthread_key_t thread_end = 0;
  bool of_communicator = false;

  std::mutex mutex;  // for these two
  bool started = false;
  bool paused = false;
};

constinit ProcessProfile process_profile;

// The caller holds the mutex.
void update_recording() {
  const bool records = process_profile.started && !process_profile.paused;
  // Release: publishes `recorders` to the acquire in is_recording().
  mapped_table.recording.store(records, std::memory_order_release);
  if (process_profile.recorders == nullptr) return;
  records ? process_profile.recorders->resume() : process_profile.recorders->pause();
}

void set_started(bool started) {
  const std::lock_guard lock(process_profile.mutex);
  process_profile.started = started;
  update_recording();
}

void give_recorder_back(void* recorder) {
  thread_recorder = nullptr;
  process_profile.recorders->give_back(*static_cast<Recorder*>(recorder));
}

void open_profile(const Bootstrap& bootstrap, const Settings& settings, bool pes_change) {
  const std::lock_guard lock(process_profile.mutex);
  // A forked child that starts a job of its own must not write over its parent's profile.
  const bool has_recorders = process_profile.process == getpid();
  if (has_recorders && !pes_change) return;
  process_profile.of_communicator = bootstrap.from_communicator();
  delete std::exchange(process_profile.directory, nullptr);
  if (bootstrap.rank() == 0) {
    process_profile.directory = new ProfileDirectory(*settings.profile, pes_change);
  }
  if (has_recorders) return process_profile.recorders->reset(bootstrap.size(), settings.trace);
  thread_recorder = nullptr;
  if (const int error = pthread_key_create(&process_profile.thread_end, give_recorder_back)) {
    fail("cannot make a thread key for the profile: ", Errno{error}, "; unset TRANSOM_PROFILE");
  }
  process_profile.recorders = new Recorders(bootstrap.size(), settings.trace);
  process_profile.process = getpid();
}

// The program's results matter more than its profile, so a full disk does not fail the job.
void publish(const JobProfile& profile, bool traces) {
  std::string text = summary_of(profile);
  try {
    const std::string json = profile_json(profile);
    process_profile.directory->write(json, report_page(json), traces ? trace_json(profile) : "");
    text += concat("\n  The report is ", process_profile.directory->page_path());
  } catch (const Error& error) {
    text += concat("\n  There is no whole report: ", error.what());
  }
  log_line(no_pe, text);
}

}  // namespace

Profiling::Profiling(Bootstrap& bootstrap, const Settings& settings)
    : wanted_(settings.profile.has_value()) {
  if (wanted_) {
    // Only some PEs may have run on a communicator since the world's last run.
    std::byte pes_change{bootstrap.from_communicator() || process_profile.of_communicator};
    bootstrap.merge({&pes_change, 1});
    together(bootstrap, [&] { open_profile(bootstrap, settings, pes_change != std::byte{}); });
  } else if (settings.trace) {
    throw JobError("TRANSOM_TRACE is on, but a trace is part of a profile; set TRANSOM_PROFILE too",
                   bootstrap.rank() == 0);
  }
}

void Profiling::start() const {
  if (wanted_) set_started(true);
}

void Profiling::stop() const {
  if (wanted_) set_started(false);
}

void Profiling::finish(Runtime& runtime) const {
  if (!wanted_) return;
  LocalPe& local = runtime.local();
  const PeProfile own = process_profile.recorders->sum(
      local.host_map(), [&](int pe) { return pe == local.pe() ? "self" : local.transport_to(pe); });
  if (const std::optional<JobProfile> profile = gather_profile(runtime, own)) {
    publish(*profile, runtime.settings().trace);
  }
  // A launcher may kill PE 0 as soon as another PE exits with a failure.
  runtime.barrier("the end of a profile");
}

void Profiling::forgo(const LocalPe& local) const {
  if (!wanted_ || local.pe() != 0) return;
  log_line(no_pe, "PEs have failed, so the job's profile cannot be completed");
}

void pause_profile(bool paused) {
  const std::lock_guard lock(process_profile.mutex);
  process_profile.paused = paused;
  update_recording();
}

Recorder& take_recorder() {
  thread_recorder = &process_profile.recorders->take();
  pthread_setspecific(process_profile.thread_end, thread_recorder);
  return *thread_recorder;
}

}  // namespace transom
