#include "memory/private_after_fork.h"

#include <pthread.h>
#include <sys/stat.h>

#include <mutex>
#include <vector>

#include "base/log.h"

namespace transom {
namespace {

struct Guards {
  std::mutex mutex;
  std::vector<const PrivateAfterFork*> members;
};

// Never destroyed, because exit handlers may still finalize or fork.
Guards& live_guards() {
  static auto* const guards = new Guards;
  return *guards;
}

}  // namespace

PrivateAfterFork::PrivateAfterFork(int descriptor, std::byte* base)
    : descriptor_(descriptor), base_(base) {
  Guards& all = live_guards();
  static std::once_flag hooked;
  std::call_once(
      hooked, pthread_atfork, [] { live_guards().mutex.lock(); },
      [] { live_guards().mutex.unlock(); }, remap_all_in_child);
  const std::lock_guard lock(all.mutex);
  all.members.push_back(this);
}

PrivateAfterFork::~PrivateAfterFork() {
  const std::lock_guard lock(live_guards().mutex);
  std::erase(live_guards().members, this);
}

void PrivateAfterFork::remap_all_in_child() {
  for (const PrivateAfterFork* member : live_guards().members) {
    struct stat file {};
    if (fstat(member->descriptor_, &file) != 0 || file.st_size == 0) continue;
    if (mmap(member->base_, static_cast<size_t>(file.st_size), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, member->descriptor_, 0) == MAP_FAILED) {
      log_line(no_pe, "a forked child cannot have a private view of the symmetric heap");
    }
  }
  // A grandchild inherits the private view, with the child's writes in it.
  live_guards().members.clear();
  live_guards().mutex.unlock();
}

}  // namespace transom
