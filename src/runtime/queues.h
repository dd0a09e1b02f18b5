// A PE's remote queues. While it waits on one it runs the handlers of all, since a peer may be
// waiting for it on another.
#pragma once

#include <map>
#include <mutex>

#include "runtime/queue.h"

namespace transom {

// The value of a shmemx_queue_t, made as a ContextId is.
enum class QueueId : uintptr_t { invalid };

// What a push reads, at a fixed address.
struct QueueTable {
  static constexpr size_t slot_count = 1024;

  struct Slot {
    QueueId id;
    unsigned pes;         // 0 if pushes need the lock
    unsigned direct_pes;  // `pes`, or 0 so that a profile sees every push
    unsigned item_size;
    Queue::Room* rooms;
    const Team* team;
  };

  Slot& slot_for(QueueId id) { return slots[static_cast<uintptr_t>(id) % slot_count]; }

  // Whether items have arrived. While a handler runs it is false, since no other may run then.
  const std::atomic<bool>* has_work;
  std::array<Slot, slot_count> slots;
};

[[gnu::visibility("hidden")]] extern constinit QueueTable queue_table;

class Queues : Immovable {
 public:
  static constexpr size_t max_item_size = 1 * MiB;

  struct Refusal : JobError {
    using JobError::JobError;
  };

  Queues(LocalPe& local, bool concurrent) : local_(local), concurrent_(concurrent) {}
  ~Queues();

  // Collective. Throws Refusal on every member if any has a `mistake` in its arguments, the sizes
  // differ, or a member has no slot left.
  QueueId create(Team& team, size_t item_size, Queue::Handler handler, std::string mistake);

  // These throw for a queue that does not exist.
  Team& team_of(QueueId id);
  // Outside a handler it runs handlers, and waits if that member is behind.
  void push(QueueId id, const void* item, int rank);
  // Collective. It covers all queues of the team, since their handlers may push to each other.
  void drain(QueueId id);
  // Collective. It drains first.
  void destroy(QueueId id);

  // For the end of a team, and of the PE. These throw if items would be lost; once a PE
  // has failed there may be no way to drain them, so then they only say so.
  void destroy_all_of(const Team& team);
  void leave();

  // Invalidates every handle. It writes only queue_table, so a forked child may call it.
  static void disable() noexcept;

 private:
  using Lock = std::unique_lock<std::recursive_mutex>;
  class Serving;

  Lock lock() { return concurrent_ ? Lock(mutex_) : Lock(); }
  Queue& find(QueueId id);
  Queue& find_for_collective(QueueId id);
  void check_outside_handler() const;
  void check_drained(const Team* team);
  QueueId free_id();
  bool serve(const Team* drained);
  void drain(Team& team, const CollectiveCall& call);
  std::vector<Queue*> queues_of(const Team* team) const;
  void erase(QueueId id);

  LocalPe& local_;
  bool concurrent_;
  // Held while a handler runs, which may push, and never while this class waits.
  std::recursive_mutex mutex_;
  bool in_handler_ = false;
  uint32_t created_ = 0;
  std::map<QueueId, std::unique_ptr<Queue>> queues_;  // null while it is being created
  std::map<uint64_t, Queue*> by_number_;
  std::unique_ptr<Context> context_;  // on first use; it ends before the buffers that it sends
};

}  // namespace transom
