// The remote queues of shmemx.h.
#include "runtime/queues.h"

#include <shmemx.h>

#include "api/arguments.h"
#include "base/log.h"
#include "cuda/host_copy.h"
#include "runtime/mapped.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

QueueId queue_id(shmemx_queue_t queue) { return QueueId{reinterpret_cast<uintptr_t>(queue)}; }

[[gnu::noinline]] void push_slowly(shmemx_queue_t queue, const void* item, int pe) noexcept {
  // Among threads every push comes here, and otherwise only one that sends or runs handlers.
  if (queue_table.slot_for(queue_id(queue)).pes != 0) note_slow_part();
  guarded("shmemx_queue_push", [&](Runtime& runtime) {
    checked_pe(runtime.queues().team_of(queue_id(queue)), pe);
    check_not_null("item", item);
    const HostCopy copy(runtime.gpus(), item, queue_table.slot_for(queue_id(queue)).item_size);
    runtime.queues().push(queue_id(queue), copy.data(), pe);
  });
}

[[gnu::always_inline]] inline void push_unlocked(const QueueTable::Slot& slot, shmemx_queue_t queue,
                                                 const void* item, int pe) {
  Queue::Room& room = slot.rooms[static_cast<unsigned>(pe)];
  std::byte* place = room.next;
  if (place == room.end || !is_known_host_memory(item) ||
      queue_table.has_work->load(std::memory_order_relaxed)) [[unlikely]] {
    return push_slowly(queue, item, pe);
  }
  const size_t size = slot.item_size;
  room.next = place + size;
  if (size == 8) [[likely]] {
    std::memcpy(place, item, 8);
  } else if (size == 16) {
    std::memcpy(place, item, 16);
  } else {
    std::memcpy(place, item, size);
  }
}

[[gnu::noinline]] void push_diverted(shmemx_queue_t queue, const void* item, int pe) noexcept {
  const QueueTable::Slot& slot = queue_table.slot_for(queue_id(queue));
  const auto rank = static_cast<unsigned>(pe);
  if (slot.id != queue_id(queue) || slot.team == nullptr ||
      rank >= static_cast<unsigned>(slot.team->size()) || item == nullptr) {
    return push_slowly(queue, item, pe);
  }
  const ProfiledCall profiled(
      is_recording() ? begin_push("shmemx_queue_push", slot.item_size, slot.team->world_pe(pe))
                     : nullptr);
  if (slot.pes == 0) return push_slowly(queue, item, pe);
  push_unlocked(slot, queue, item, pe);
}

}  // namespace
}  // namespace transom::api

int pshmemx_queue_create(shmem_team_t team, size_t item_size, shmemx_queue_handler_t handler,
                         void* arg, shmemx_queue_t* queue) {
  note_caller();
  return guarded("shmemx_queue_create", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    check_not_null("queue", queue);
    *queue = SHMEMX_QUEUE_INVALID;
    Team* members = team_of(runtime, team);
    if (members == nullptr) return 1;
    try {
      const QueueId id = runtime.queues().create(
          *members, item_size,
          [=](const std::byte* items, size_t count, int from) { handler(items, count, from, arg); },
          handler == nullptr ? "handler is NULL; pass the function that is to get the items" : "");
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      *queue = reinterpret_cast<shmemx_queue_t>(id);
      return 0;
    } catch (const Queues::Refusal& refusal) {
      if (refusal.reports())
        log_line(runtime.local().pe(), concat(current_call, ": ", refusal.what()));
      return 1;
    }
  });
}
TRANSOM_ALIAS(shmemx_queue_create);

void pshmemx_queue_push(shmemx_queue_t queue, const void* item, int pe) {
  const QueueTable::Slot& slot = queue_table.slot_for(queue_id(queue));
  if (slot.id != queue_id(queue) || static_cast<unsigned>(pe) >= slot.direct_pes || item == nullptr)
      [[unlikely]] {
    note_caller();
    return push_diverted(queue, item, pe);
  }
  push_unlocked(slot, queue, item, pe);
}
TRANSOM_ALIAS(shmemx_queue_push);

void pshmemx_queue_drain(shmemx_queue_t queue) {
  note_caller();
  guarded("shmemx_queue_drain", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    runtime.queues().drain(queue_id(queue));
  });
}
TRANSOM_ALIAS(shmemx_queue_drain);

void pshmemx_queue_destroy(shmemx_queue_t queue) {
  note_caller();
  guarded("shmemx_queue_destroy", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    if (queue != SHMEMX_QUEUE_INVALID) runtime.queues().destroy(queue_id(queue));
  });
}
TRANSOM_ALIAS(shmemx_queue_destroy);
