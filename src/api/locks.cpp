// Distributed locks.
#include "api/arguments.h"
#include "api/boundary.h"
#include "core/lock.h"
#include "core/objects.h"
#include "core/wait_set.h"

using namespace transom;
using namespace transom::api;

namespace {

QueueLock lock_at(Runtime& runtime, const long* word) {
  static_assert(sizeof *word == sizeof(uint64_t));
  const Address address = symmetric(runtime, "lock", word, sizeof *word, Use::write);
  check_word(runtime, "lock", word, sizeof *word);
  const QueueLock lock(runtime.node(), runtime.context(), address);
  check_reachable(runtime, "lock", address, lock.home());
  return lock;
}

QueueLock::Name name_of(Runtime& runtime, const long* word) {
  return [&runtime, word] { return describe_object(runtime, word); };
}

}  // namespace

void pshmem_set_lock(long* lock) {
  receiving("shmem_set_lock",
            [&](Runtime& runtime) { lock_at(runtime, lock).acquire(name_of(runtime, lock)); });
}
TRANSOM_ALIAS(shmem_set_lock);

int pshmem_test_lock(long* lock) {
  return receiving("shmem_test_lock", [&](Runtime& runtime) {
    if (lock_at(runtime, lock).try_acquire()) return 0;
    let_others_work(runtime.node().progress());
    return 1;
  });
}
TRANSOM_ALIAS(shmem_test_lock);

void pshmem_clear_lock(long* lock) {
  guarded("shmem_clear_lock",
          [&](Runtime& runtime) { lock_at(runtime, lock).release(name_of(runtime, lock)); });
}
TRANSOM_ALIAS(shmem_clear_lock);
