// Everything that a PE holds between its first init and its last finalize.
#pragma once

#include <memory>

#include "base/settings.h"
#include "core/contexts.h"
#include "core/heap.h"
#include "core/lock.h"
#include "core/team.h"
#include "route/context.h"
#include "route/node.h"

namespace transom {

class Runtime : Immovable {
 public:
  // Collective; throws JobError. With `concurrent`, several threads may be in the library at once.
  Runtime(Bootstrap& bootstrap, bool concurrent, Node::FailureHandler on_failure,
          Node::ExitHandler on_exit);

  const Settings& settings() const { return settings_; }
  Node& node() { return node_; }
  Context& context() { return *context_; }  // the default one
  Teams& teams() { return teams_; }
  ContextTable& contexts() { return contexts_; }
  Heap& heap(SegmentId segment) { return segment == SegmentId::gpu ? gpu_heap_ : heap_; }
  // The host's, unless `block` lies in the GPU's.
  Heap& heap_of(const void* block);

  // Null unless threads may call at once.
  LockTurns* lock_turns() { return lock_turns_.get(); }

  // Null if this PE shares its globals.
  const PendingPuts* pending_puts() const { return pending_puts_; }

  const GpuMemory& gpus() const { return gpus_; }

  // Completes the default context's work, then waits for every PE.
  void barrier(Routine routine);

  // A finalize that is not the last: a barrier, or once PEs have failed only a quiet.
  void leave_nested();

  // Collective, once the contexts are complete. Afterwards no peer needs this PE, and the runtime
  // may be destroyed. Returns false if PEs have failed.
  bool leave();

 private:
  void introduce() const;
  void agree_to_leave();

  Settings settings_;
  Node node_;
  std::unique_ptr<Context> context_;
  Teams teams_;
  ContextTable contexts_;
  Heap heap_;
  Heap gpu_heap_;
  std::unique_ptr<LockTurns> lock_turns_;
  const PendingPuts* pending_puts_ =
      static_data().why_private.empty() ? nullptr : &PendingPuts::of(node_.memory(), node_.pe());
  const GpuMemory& gpus_ = node_.gpus();
};

}  // namespace transom
