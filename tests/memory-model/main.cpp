// usage: PROGRAM                                   lists the scenarios and their needs
//        PROGRAM SCENARIO [ORDER ADDRESS...]       explores one, with those operations weakened
#include <malloc.h>
#include <pthread.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/clock.h"
#include "memory-model/scenarios.h"

namespace model = transom::model;

// What every scenario needs of the system, in forms that the checker can follow.

void* operator new(size_t size) { return std::malloc(size); }

void operator delete(void* block) noexcept {
  model::forget(block, malloc_usable_size(block));
  std::free(block);
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  int unlocked = 0;
  return __atomic_compare_exchange_n(&mutex->__data.__lock, &unlocked, 1, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)
             ? 0
             : EBUSY;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  model::await([&] { return pthread_mutex_trylock(mutex) == 0; });
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  __atomic_store_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE);
  return 0;
}

int sched_yield() noexcept {
  model::yield();
  return 0;
}

// Time passes as a thread asks for it, since the checker must be able to repeat an execution.
transom::Clock::time_point std::chrono::steady_clock::now() noexcept {
  static thread_local int readings = 0;
  return time_point(hours(1) + ++readings * microseconds(40));
}

int main(int count, char** arguments) {
  constexpr int has_failed = 3;  // unlike any status of a crash
  constexpr unsigned random_executions = 20000;
  for (const model::Listing& listing : model::scenarios()) {
    if (count == 1) {
      std::printf("%s", listing.name);
      for (const auto& [operation, function, weaker] : listing.needs) {
        std::printf("\t%s,%s,%s", operation, function, weaker);
      }
      std::printf("\n");
    } else if (std::string_view(arguments[1]) == listing.name) {
      std::vector<uintptr_t> sites;
      for (int i = 3; i < count; ++i) sites.push_back(std::strtoull(arguments[i], nullptr, 0));
      const bool keeps_pairs = count > 2 && std::string_view(arguments[2]) == "acq_rel";
      return model::explore({listing.make, listing.preemptions, random_executions, sites,
                             keeps_pairs ? std::memory_order_acq_rel : std::memory_order_relaxed})
                 ? 0
                 : has_failed;
    }
  }
  return count == 1 ? 0 : 2;
}
