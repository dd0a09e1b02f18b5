// Distributed locks.
#include "api/arguments.h"
#include "api/boundary.h"
#include "runtime/lock.h"
#include "runtime/objects.h"
#include "runtime/polling.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

QueueLock lock_at(Runtime& runtime, const long* word) {
  static_assert(sizeof *word == sizeof(uint64_t));
  const Address address = symmetric(runtime, "lock", word, sizeof *word, Use::write);
  check_word(runtime, "lock", word, sizeof *word);
  const QueueLock lock(runtime.local(), runtime.context(), address);
  check_reachable(runtime, "lock", address, lock.home());
  return lock;
}

QueueLock::Name name_of(Runtime& runtime, const long* word) {
  return [&runtime, word] { return describe_object(runtime, word); };
}

}  // namespace
}  // namespace transom::api

void pshmem_set_lock(long* lock) {
  note_caller();
  receiving("shmem_set_lock", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::lock);
    QueueLock queue = lock_at(runtime, lock);
    const QueueLock::Name name = name_of(runtime, lock);
    if (LockTurns* turns = runtime.lock_turns())
      turns->await_turn(runtime.local().progress(), lock, name);
    queue.acquire(name);
  });
}
TRANSOM_ALIAS(shmem_set_lock);

int pshmem_test_lock(long* lock) {
  note_caller();
  return guarded("shmem_test_lock", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::lock);
    QueueLock queue = lock_at(runtime, lock);
    LockTurns* turns = runtime.lock_turns();
    if (turns == nullptr || turns->try_turn(lock)) {
      if (queue.try_acquire()) {
        runtime.gpus().flush();
        end_polling(lock);
        return 0;
      }
      if (turns != nullptr) turns->end_turn(lock);
    }
    poll_failed(runtime.local().progress(), lock,
                [&] { return "the lock " + describe_object(runtime, lock); });
    return 1;
  });
}
TRANSOM_ALIAS(shmem_test_lock);

void pshmem_clear_lock(long* lock) {
  note_caller();
  guarded("shmem_clear_lock", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::other);
    lock_at(runtime, lock).release(name_of(runtime, lock));
    if (LockTurns* turns = runtime.lock_turns()) turns->end_turn(lock);
  });
}
TRANSOM_ALIAS(shmem_clear_lock);
