// One PE's place in a job: its symmetric memory, its peers and the ways to reach them. It has no
// global state, so a test can run several in one process.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/counters.h"
#include "base/settings.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/tree_bootstrap.h"
#include "memory/segment.h"
#include "memory/static_data.h"
#include "route/backing.h"
#include "route/gpu_memory.h"
#include "route/grant.h"
#include "route/query.h"
#include "route/survival.h"

namespace transom {

class Context;

// What a peer says of the job's end.
enum class Ending : uint8_t { failure, exit, exit_confirmed };

class Node : Immovable {
 public:
  // Told on the service thread, once, of the first peer or device that fails.
  using FailureHandler = std::function<void(Node& node, const std::string& cause)>;
  // Told on the service thread. For Ending::exit it returns whether this PE can end by itself.
  using ExitHandler = std::function<bool(Ending ending)>;

  // With `job`, the PEs watch each other and their launcher from the start. Otherwise a pair that
  // cannot connect is of no concern to the others.
  enum class Watching : uint8_t { peers_in_use, job };

  // Collective over `bootstrap`, which is not used afterwards; throws JobError. The control
  // segment starts with `control_size` zeroed bytes, and the heap is empty.
  Node(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics,
       size_t control_size, Watching watching, FailureHandler on_failure, ExitHandler on_exit);
  ~Node();

  int pe() const { return directory().pe(); }
  int pes() const { return directory().pes(); }
  const Directory& directory() const;
  const SymmetricMemory& memory() const;
  const Settings& settings() const;
  const GpuMemory& gpus() const;
  const Counters& counters() const;
  Progress& progress();
  Survival& survival();

  // Whether the NIC executes any 64-bit atomics. If not, a CPU atomic on a mapped word is right.
  bool uses_nic_atomics() const;

  // The transports and devices in use, in lines for people.
  std::string describe() const;

  // "shm", "verbs" or "tcp"
  std::string_view transport_to(int pe) const;

  // Throws unless a new call to `pe` gets through within the peer timeout.
  void knock(int pe);

  // A context that is not `shared` takes no lock, and serves one thread at a time. Contexts
  // end before their node does.
  std::unique_ptr<Context> open_context(bool shared);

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

  // Keeps a registration of the user's own buffer, so that transfers use it without a copy.
  // Throws if it overlaps a known range or cannot be had. Without a NIC it grants `unregistered`.
  Grant register_buffer(std::span<std::byte> buffer, bool on_demand);
  // Throws unless a registered buffer starts at `start`. Transfers under way finish unharmed.
  void release_buffer(const void* start);
  Grant grant_at(const void* pointer) const;

  // Collective. Call it after a barrier and a quiet; the node can then be destroyed at once.
  void leave();

  // Before the last barrier, and after it: the sockets over which the PEs can start again. One that
  // cannot be had is left out.
  void call_tree_parent();
  TreeSockets take_tree_sockets();

  // These have every other PE run its ExitHandler, and wait a few seconds at most for them. The
  // first returns whether all can end by themselves.
  bool announce_exit();
  void confirm_exit();

  // Prints `cause`, unless another PE is reporting a failure, and exits with a nonzero status.
  [[noreturn]] void end_job(const std::string& cause) noexcept;

  // Tells the peers why this process is about to end, which they take for its failure.
  void say_farewell(const std::string& why) noexcept;

  // A peer that does not answer for this long is failed; with zero, never. Opt in to survival
  // first.
  void set_deadline(Clock::duration deadline);

  // Asks another PE for the aligned word at a place, or for what its GroupReader says. A query to a
  // PE that is stopped stays open.
  Query read_word(int pe, Address word) const;
  Query read_group(int pe, uint64_t group) const;

  // It runs on any thread, and must not call the node. It may be empty.
  using GroupReader = std::function<Reply(uint64_t group)>;
  void set_group_reader(GroupReader reader);

  // Gives up on a peer: its keys die and every operation to it throws `cause`.
  void abandon(int pe, const std::string& cause);

  struct Parts;

 private:
  void meet_peers(Bootstrap& bootstrap, Watching watching);

  std::unique_ptr<Parts> parts_;
};

}  // namespace transom
