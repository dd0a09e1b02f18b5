// TRANSOM_ORDERING=weakest: a context holds the program's operations back for as long as the
// specification allows, so that a missing fence or quiet shows on any route.
//
// Held operations leave when the program completes them, when it waits, or when their time is up.
// A flag comes after its data, so they leave in reverse: first the newest, and then those of each
// line of the program in turn, with pauses between. Unless a quiet asks for them, the newer
// operations of other contexts go first.
#pragma once

#include <condition_variable>
#include <map>
#include <random>
#include <set>

#include "base/clock.h"
#include "progress/wait.h"
#include "rma/context.h"

namespace transom {

// What the contexts of a PE share. Any thread may use it.
class WeakOrdering : Immovable {
 public:
  WeakOrdering(unsigned seed, int pe, int pes) : seed_(seed), pe_(pe), has_pointer_(pes) {}

  unsigned seed() const { return seed_; }
  int pe() const { return pe_; }

  // How long to hold the next operation of a line of the program. The first is held for long enough
  // to show, and later ones ever less, so that a loop stays fast.
  Clock::duration next_delay(const void* call_site);

  // A fence orders plain stores too, and those cannot be held.
  void allow_stores_to(int pe);
  bool may_store_to(int pe) const { return pe == pe_ || has_pointer_[pe]; }

 private:
  friend class HeldOperations;

  unsigned seed_;
  int pe_;
  std::vector<std::atomic<bool>> has_pointer_;  // by PE
  std::mutex contexts_mutex_;                   // it is taken before that of any of them
  std::set<HeldOperations*> contexts_;
  std::mutex calls_mutex_;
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
  void get(const void* site, void* to, Address from, size_t size, int pe, Mode mode);
  void atomic(const void* site, Address word, const Atomic& atomic, void* old, int pe, Mode mode);

  // The program waits for another PE, which may need what is held.
  void hurry();

  // Before an operation or a store that cannot be held, and must still keep behind a fence.
  void prepare_for_operation(int pe);

  // For the context, before its own fence and quiet.
  void fence();
  void complete(int pe);

 private:
  struct Operation {
    std::function<void()> start;
    int pe;
    size_t bytes_kept = 0;
    bool is_get = false;  // nothing orders it, and only a quiet needs it
    const void* site = nullptr;
    const char* call = current_call;
    Clock::duration delay{};
    Clock::duration pause{};  // after its turn
    Clock::time_point made = Clock::now();
    uint64_t epoch = 0;  // the number of fences before it
    Clock::time_point due{};
    unsigned turn = 0;      // from 1, once it is known when it leaves
    bool is_timed = false;  // `due` is the time of its turn
  };

  using Filter = std::function<bool(const Operation&)>;

  std::shared_ptr<std::byte[]> keep(const Move& move, const Blocks& blocks) const;
  void hold(Operation operation);
  void note_fetch(Address address, int pe);
  void spoil(void* buffer, Address source, size_t size, int pe);
  void keep_time();
  void yield_to_newer_contexts();
  bool hurry_if_newer(Clock::time_point time);

  // These need the mutex.
  std::vector<Clock::duration> assign_turns(const Filter& is_chosen);
  Operation* newest_without_turn();
  void overtake();
  void release(const Filter& is_chosen);
  void release_in_turns(const Filter& is_chosen);
  void enter_epoch(uint64_t epoch);

  Context& context_;
  WeakOrdering& ordering_;

  // Unlike the library's other locks, it is held while operations wait. That keeps their order.
  std::mutex mutex_;
  std::vector<Operation> held_;  // oldest first
  size_t bytes_kept_ = 0;
  uint64_t epoch_ = 0;
  Clock::time_point first_due_{};  // of the oldest operation that has no turn
  uint64_t started_epoch_ = 0;     // of the last operation that the context was given
  std::tuple<int, SegmentId, uint64_t> last_fetch_{-1, {}, 0};
  std::mt19937_64 random_;
  Clock::time_point wake_ = Clock::time_point::max();
  bool is_ending_ = false;
  std::condition_variable changed_;
  std::thread timekeeper_;  // from the first operation
};

}  // namespace transom
