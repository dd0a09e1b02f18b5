// TRANSOM_ORDERING=weakest: a context holds the program's operations back for as long as the
// specification allows, so that a missing fence or quiet shows on any route.
//
// Held operations leave when the program completes them, when it waits, or when their time is up.
// The newest leaves first, since it is the likeliest to be a flag, and the rest follow after a
// pause.
#pragma once

#include <condition_variable>
#include <map>
#include <random>

#include "base/clock.h"
#include "rma/context.h"

namespace transom {

// What the contexts of a PE share. Any thread may use it.
class WeakOrdering : Immovable {
 public:
  WeakOrdering(unsigned seed, int pe) : seed_(seed), pe_(pe) {}

  unsigned seed() const { return seed_; }
  int pe() const { return pe_; }

  // How long to hold the next operation of a line of the program. The first is held for long enough
  // to show, and later ones ever less, so that a loop stays fast.
  Clock::duration next_delay(const void* call_site);

  // A fence orders plain stores too, and those cannot be held.
  void allow_stores_to_peers() { stores_to_peers_ = true; }
  bool may_store_to(int pe) const { return pe == pe_ || stores_to_peers_; }

 private:
  unsigned seed_;
  int pe_;
  std::atomic<bool> stores_to_peers_ = false;
  std::mutex mutex_;
  std::map<const void*, int64_t> calls_;  // by site
};

// Any thread may use it. Its context must be shared, since a thread of its own keeps the time.
class HeldOperations : Immovable {
 public:
  HeldOperations(Context& context, WeakOrdering& ordering);
  ~HeldOperations();

  // As the context's calls of these names. `site` is the place in the program.
  void put_signal(const void* site, Address to, const void* from, size_t size,
                  const std::optional<Signal>& signal, int pe, Mode mode);
  void put_blocks(const void* site, const Move& move, const Blocks& blocks);
  void get(void* to, Address from, size_t size, int pe, Mode mode);
  void atomic(const void* site, Address word, const Atomic& atomic, void* old, int pe, Mode mode);

  // The program waits for another PE, which may need what is held.
  void hurry();

  // For the context, before its own fence and quiet.
  void fence();
  void complete(int pe);

 private:
  struct Operation {
    std::function<void()> start;
    int pe;
    size_t bytes_kept = 0;
    bool is_get = false;  // nothing orders it, and only a quiet needs it
    Clock::duration delay{};
    uint64_t epoch = 0;  // the number of fences before it
    Clock::time_point due{};
    bool was_overtaken = false;
  };

  using Filter = std::function<bool(const Operation&)>;

  std::shared_ptr<std::byte[]> keep(const Move& move, const Blocks& blocks) const;
  void hold(Operation operation);
  void prepare_for_operation(int pe);
  void note_fetch(Address address, int pe);
  void spoil(void* buffer, Address source, size_t size, int pe);
  void keep_time();

  // These need the mutex.
  Clock::duration release_newest(int pe);
  void overtake();
  void release(const Filter& is_chosen);
  void enter_epoch(uint64_t epoch);

  Context& context_;
  WeakOrdering& ordering_;

  // Unlike the library's other locks, it is held while operations wait. That keeps their order.
  std::mutex mutex_;
  std::vector<Operation> held_;  // oldest first
  size_t bytes_kept_ = 0;
  uint64_t epoch_ = 0;
  uint64_t started_epoch_ = 0;  // of the last operation that the context was given
  std::tuple<int, SegmentId, uint64_t> last_fetch_{-1, {}, 0};
  std::mt19937_64 random_;
  Clock::time_point wake_ = Clock::time_point::max();
  bool is_ending_ = false;
  std::condition_variable changed_;
  std::thread timekeeper_;  // from the first operation
};

}  // namespace transom
