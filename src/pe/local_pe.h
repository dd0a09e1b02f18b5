// One PE's place in a job: its symmetric memory, its peers and the ways to reach them. It has no
// global state, so a test can run several in one process.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/counters.h"
#include "base/interval.h"
#include "base/settings.h"
#include "bootstrap/host_map.h"
#include "bootstrap/tree_bootstrap.h"
#include "control/ending.h"
#include "control/job_state.h"
#include "control/membership.h"
#include "cuda/gpu_memory.h"
#include "memory/backing.h"
#include "memory/static_data.h"
#include "progress/wait.h"
#include "registration/grant.h"
#include "rma/operation.h"

namespace transom {

class BatchMemory;
class Channels;
class Context;
class Mailbox;
class ProgressEngine;
class Reporter;

class LocalPe : Immovable {
 public:
  // Told on the progress thread, once, of the first peer or device that fails.
  using FailureHandler = std::function<void(LocalPe& local, const std::string& cause)>;

  // With `job`, the PEs watch each other and their launcher from the start. Otherwise a pair that
  // cannot connect is of no concern to the others.
  enum class Watching : uint8_t { peers_in_use, job };

  // Collective over `bootstrap`, which is not used afterwards; throws JobError. The heap starts
  // empty.
  LocalPe(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics,
          Watching watching, JobState& job, FailureHandler on_failure, EndingHandler on_ending);
  ~LocalPe();

  int pe() const { return host_map().pe(); }
  int pes() const { return host_map().pes(); }
  const HostMap& host_map() const;
  const SymmetricMemory& memory() const;
  const Settings& settings() const;
  const GpuMemory& gpus() const;
  const Counters& counters() const;
  Progress& progress();
  ProgressEngine& engine();
  Membership& membership();
  ControlPlane& control();
  Reporter& reporter();

  // Whether the NIC executes all 64-bit atomics; and otherwise whether it can for some words of the
  // heap, which every PE names once, before it uses them.
  bool uses_nic_atomics() const;
  bool may_have_nic_words() const;
  void set_nic_words(Interval words);

  Channels& channels();
  Mailbox& mailbox();
  const BatchMemory& batch_memory() const;

  // The transports and devices in use, in lines for people.
  std::string describe() const;

  // "shm", "verbs" or "tcp"
  std::string_view transport_to(int pe) const;

  // Throws unless a new call to `pe` gets through within the peer timeout.
  void ping(int pe);

  // Contexts end before this does.
  std::unique_ptr<Context> open_context(bool shared, ContextUser user = ContextUser::other);

  // `handler` is called when this PE first uses its GPU, and when its GPU heap opens.
  void when_gpu_opens(std::function<void()> handler);

  // Before the GPU heap first grows. Returns its capacity here, or throws with why there is none.
  size_t open_gpu_heap();

  const HeapLimits& heap_limits() const;

  // Whether any PE of the job registers its heap with a NIC. A piece can then be released only
  // whole.
  bool registers_heaps() const;

  // The heaps grow by a piece at a time, in three steps that the caller makes collective: every PE
  // prepares; all commit or all release; all wait for each other. prepare_growth() throws if it
  // cannot.
  void prepare_growth(SegmentId segment, Interval piece);
  void commit_growth(SegmentId segment, Interval piece);

  // Every PE calls it, once none uses those pages. It forgets the peers' keys for them too.
  void release(SegmentId segment, Interval pages) noexcept;

  // Before the PEs agree on a change of a heap, until pin_host_heaps(). A pin of pages that a
  // neighbour has released would give them memory again.
  void pause_pinning();
  // Has host memory pinned for this PE's GPU, if it uses one. Call it after a heap's growth and
  // releases. It does not wait for the driver.
  void pin_host_heaps();
  // Call this too at the end of an allocation on the GPU heap. It waits for that pinning.
  void prepare_gpu_transfers();
  // For an allocation that lacks memory. Released pages are free only once they are unpinned.
  void await_unpinning();
  // Before the driver ends.
  void stop_pinning();

  // Keeps a registration of the user's own buffer, so that transfers use it without a copy.
  // Throws if it overlaps a known range or cannot be had. Without a NIC it grants `unregistered`.
  Grant register_buffer(std::span<std::byte> buffer, bool on_demand);
  // Throws unless a registered buffer starts at `start`. Transfers under way finish unharmed.
  void release_buffer(const void* start);
  Grant grant_at(const void* pointer) const;

  // Collective. Call it after a barrier and a quiet; this can then be destroyed at once.
  void leave();

  // Before the last barrier, and after it: the sockets over which the PEs can start again. One that
  // cannot be had is left out.
  void call_tree_parent();
  TreeSockets take_tree_sockets();

  // A peer that does not answer for this long is failed; with zero, never. Opt in to survival
  // first.
  void set_deadline(Clock::duration deadline);

  // Ends the job, for a thread that has no call of the program to fail.
  void report_failure(const std::string& cause);

  // Gives up on a peer: its keys die and every operation to it throws `cause`.
  void abandon(int pe, const std::string& cause);

 private:
  struct Parts;

  void connect_neighbours(Bootstrap& bootstrap, Watching watching);

  std::unique_ptr<Parts> parts_;
};

}  // namespace transom
