// Everything that a PE holds between its first init and its last finalize.
#pragma once

#include <memory>

#include "base/settings.h"
#include "bootstrap/agreement.h"
#include "pe/local_pe.h"
#include "rma/context.h"
#include "runtime/contexts.h"
#include "runtime/heap.h"
#include "runtime/lock.h"
#include "runtime/profiling.h"
#include "runtime/queues.h"
#include "runtime/requests.h"
#include "runtime/team.h"

namespace transom {

class Inquiries;

class Runtime : Immovable {
 public:
  // Collective; throws JobError. With `concurrent`, several threads may be in the library at once.
  Runtime(Bootstrap& bootstrap, Agreement agreement, bool concurrent, JobState& job,
          LocalPe::FailureHandler on_failure, EndingHandler on_ending);
  ~Runtime();

  const Settings& settings() const { return settings_; }
  LocalPe& local() { return local_; }
  Context& context() { return *context_; }  // the default one
  Teams& teams() { return teams_; }
  Requests& requests() { return requests_; }
  ContextTable& contexts() { return contexts_; }
  Queues& queues() { return queues_; }
  Heap& heap(SegmentId segment) { return segment == SegmentId::gpu ? gpu_heap_ : heap_; }
  // The GPU heap if it holds `block`, or else the host heap.
  Heap& heap_of(const void* block);

  // Null unless the settings ask for it.
  WeakOrdering* weak_ordering() { return weak_ordering_.get(); }

  // Null unless threads may call at once.
  LockTurns* lock_turns() { return lock_turns_.get(); }

  // Null if this PE shares its globals.
  const PendingPuts* pending_puts() const { return pending_puts_; }

  const GpuMemory& gpus() const { return gpus_; }

  // Completes the default context's work, then waits for every PE.
  void barrier(Routine routine);

  // A finalize that is not the last: a barrier, or once PEs have failed only a quiet.
  void leave_nested();

  // Collective if there is a GPU heap, and done once: afterwards no peer uses that heap. leave()
  // does it, unless the driver's end has made an exit handler do so before.
  void leave_gpu_heap();

  // Collective; complete the contexts first. Afterwards no peer needs this PE, and the runtime may
  // be destroyed. Returns false if PEs have failed.
  bool leave();

 private:
  void print_info() const;

  Agreement agreement_;
  const Settings& settings_ = agreement_.settings;
  Profiling profiling_;
  LocalPe local_;
  std::unique_ptr<WeakOrdering> weak_ordering_;
  std::unique_ptr<Context> context_;
  // A separate context, so that collectives neither wait for user operations nor see their errors.
  // It is shared, since any thread may advance a nonblocking collective.
  std::unique_ptr<Context> teams_context_;
  Teams teams_;
  Requests requests_;
  ContextTable contexts_;
  Queues queues_;
  Heap heap_;
  Heap gpu_heap_;
  bool has_left_gpu_heap_ = false;
  std::unique_ptr<LockTurns> lock_turns_;
  const PendingPuts* pending_puts_ =
      static_data().why_private.empty() ? nullptr : &PendingPuts::of(local_.memory(), local_.pe());
  const GpuMemory& gpus_ = local_.gpus();
  std::unique_ptr<Inquiries> inquiries_;
};

}  // namespace transom
