// The lock of shmem_set_lock, around a plain counter.
#include "runtime/lock.h"

#include "memory-model/doubles/neighbours.h"
#include "memory-model/scenarios.h"

namespace transom::model {
namespace {

std::string lock_name() { return ""; }

class Counting : public Scenario {
 public:
  void finish() override {
    for (int pe = 0; pe < LocalPe::pes(); ++pe) {
      expect(load_unaligned<uint64_t>(words_.mapped({}, pe)) == 0, "a free lock is not 0");
    }
  }

 protected:
  LockWords words_;
  std::array<LocalPe, thread_count> pes_{{{words_, 0}, {words_, 1}, {words_, 2}}};
  Context context_{words_};
  unsigned counter_ = 0;
};

// So many PEs set the lock. The third otherwise only tests it.
template <unsigned setters>
class ContendingPes : public Counting {
  void run(unsigned pe) override {
    QueueLock lock(pes_[pe], context_, {SegmentId::heap, 0});
    if (pe < setters) {
      lock.acquire(lock_name);
    } else if (!lock.try_acquire()) {
      return;
    }
    ++counter_;
    lock.release(lock_name);
  }
};

class ContendingThreads : public Counting {
  void run(unsigned thread) override {
    if (thread < 2) {
      turns_.await_turn(pes_[0].progress(), &words_, lock_name);
    } else if (!turns_.try_turn(&words_)) {
      return;
    }
    ++counter_;
    turns_.end_turn(&words_);
  }

  LockTurns turns_;
};

}  // namespace

std::vector<Listing> scenarios() {
  const std::vector<Need> passing{{"update", "execute<"}, {"load", "QueueLock::state"}};
  return {{"ThreePesSet", make<ContendingPes<3>>, passing, 2},
          {"TwoPesSetAndOneTests", make<ContendingPes<2>>, passing, 2},
          {"ThreadsTakeTurns", make<ContendingThreads>, {}}};
}

}  // namespace transom::model
