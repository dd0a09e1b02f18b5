#include "runtime/lock.h"

#include <numeric>
#include <set>

#include "base/error.h"
#include "control/query.h"
#include "pe/local_pe.h"
#include "rma/context.h"

namespace transom {
namespace {

// The word's first half is the tail, used only on the home PE. The second half is each PE's own
// state: this bit, and the next PE in the queue. Both halves store a PE as its number plus one.
constexpr uint32_t held = uint32_t{1} << 31;

int pe_named(uint32_t name) { return static_cast<int>(name) - 1; }

// Unlike a thread id, a serial number is never reused.
uint64_t thread_serial() {
  static std::atomic<uint64_t> threads = 0;
  thread_local const uint64_t serial = ++threads;
  return serial;
}

}  // namespace

QueueLock::QueueLock(LocalPe& local, Context& context, Address word)
    : local_(local),
      context_(context),
      tail_(word),
      state_(word + sizeof(uint32_t)),
      // The locks of an array are spread over the PEs.
      home_(static_cast<int>(word.offset / sizeof(uint64_t) % static_cast<uint64_t>(local.pes()))),
      me_(static_cast<uint32_t>(local.pe()) + 1) {}

void QueueLock::acquire(const Name& name) {
  if (state() != 0) {
    fail("this PE holds the lock already, or it was not 0 before its first use; ",
         "a lock is not reentrant");
  }
  const uint32_t previous = update_tail(AtomicOp::swap, me_);
  if (previous == 0) return update_state(local_.pe(), AtomicOp::bit_or, held);
  context_.notify(state_, {AtomicOp::bit_or, sizeof me_, me_}, pe_named(previous));
  const auto describe = [&] { return concat("the lock ", name(), ", ", describe_holder()); };
  for (Backoff backoff(local_.progress()); (state() & held) == 0;) {
    if (backoff.pause(describe)) local_.membership().check(pe_named(previous));
  }
}

bool QueueLock::try_acquire() {
  if (const uint32_t last = update_tail(AtomicOp::compare_swap, me_, 0); last != 0) {
    local_.membership().check(pe_named(last));  // a failed PE would never release the lock
    return false;
  }
  update_state(local_.pe(), AtomicOp::bit_or, held);
  return true;
}

// The update that passes the lock on follows the holder's puts to the same PE behind a fence, so
// the next holder does not wait for a round trip of theirs.
void QueueLock::release(const Name& name) {
  if ((state() & held) == 0) fail("this PE does not hold the lock; set it before clearing it");
  if (state() == held) context_.quiet_except(home_);
  const bool is_free = state() == held && update_tail(AtomicOp::compare_swap, 0, me_) == me_;
  const int next = is_free ? 0 : await_successor(name);
  update_state(local_.pe(), AtomicOp::swap, 0);
  if (!is_free) {
    context_.quiet_except(next);
    if (context_.busy()) {
      update_state(next, AtomicOp::bit_or, held);  // its reply serves the quiet too
    } else {
      context_.notify(state_, {AtomicOp::bit_or, sizeof held, held}, next);
    }
  }
  context_.quiet();
}

int QueueLock::await_successor(const Name& name) {
  // Another PE has swapped the tail, but may not yet have written its number into our state.
  uint32_t next = 0;
  const auto describe = [&] { return concat("the next PE in the queue of the lock ", name()); };
  for (Backoff backoff(local_.progress()); (next = state() & ~held) == 0;) {
    // The successor is unknown, so after 2 s any failed PE fails the release.
    if (!backoff.pause(describe) || backoff.waited() < std::chrono::seconds(2)) continue;
    for (const int pe : local_.membership().failed_pes()) local_.membership().check(pe);
  }
  return pe_named(next);
}

uint32_t QueueLock::update_tail(AtomicOp op, uint32_t operand, uint32_t compare) {
  uint32_t old = 0;
  context_.atomic(tail_, {op, sizeof old, operand, compare}, &old, home_, Mode::blocking);
  if (old > static_cast<uint32_t>(local_.pes())) {
    fail("the lock holds ", old, " on PE ", home_,
         "; set it to 0 on every PE before its first use");
  }
  return old;
}

void QueueLock::update_state(int pe, AtomicOp op, uint32_t operand) {
  // A fetching atomic has taken effect when it returns.
  uint32_t old = 0;
  context_.atomic(state_, {op, sizeof operand, operand}, &old, pe, Mode::blocking);
}

std::string QueueLock::describe_holder() const {
  std::vector<int> others(static_cast<size_t>(local_.pes()));
  std::iota(others.begin(), others.end(), 0);
  std::erase(others, local_.pe());
  std::set<int> silent(others.begin(), others.end());
  std::optional<int> holder;
  const auto take = [&](int pe, const std::byte* word) {
    silent.erase(pe);
    uint32_t theirs = 0;
    load_bytes(&theirs, word + sizeof(uint32_t), sizeof theirs);
    if ((theirs & held) != 0) holder = pe;
  };
  // Read neighbours' words through shared memory, which works even while they are stopped.
  std::erase_if(others, [&](int pe) {
    const std::byte* word = local_.memory().mapped(tail_, pe);
    if (word != nullptr) take(pe, word);
    return word != nullptr;
  });
  const auto arrived = [&] { return (state() & held) != 0; };
  ask_each(
      others, [&](int pe) { return read_word(local_.control(), pe, tail_); },
      [&](int pe, const ControlPayload& reply) { take(pe, reply.data()); },
      [&] { return holder || arrived(); });
  if (holder) return concat("which ", local_.host_map().name_of(*holder), " holds");
  if (silent.empty() || arrived()) return "which is passing from PE to PE";
  return concat("which no PE that answers holds; there is no answer from ",
                Pes{std::vector(silent.begin(), silent.end())});
}

uint32_t QueueLock::state() const {
  const auto* word = reinterpret_cast<const uint32_t*>(local_.memory().mapped(state_, local_.pe()));
  // Acquire: pairs with the last holder's atomic, which followed its puts.
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

void LockTurns::await_turn(Progress& progress, const void* word, const QueueLock::Name& name) {
  std::unique_lock lock(mutex_);
  Queue& queue = queues_[word];
  if (queue.holder == thread_serial())
    fail("this thread holds the lock already; a lock is not reentrant");
  const uint64_t ticket = queue.tickets++;
  lock.unlock();
  wait_until(
      progress, [&] { return queue.served == ticket; },
      [&] {
        return concat("the lock ", name(), ", for which another thread of this PE asked first");
      });
  lock.lock();
  queue.holder = thread_serial();
}

bool LockTurns::try_turn(const void* word) {
  const std::lock_guard lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace(word);
  if (!is_new) return false;
  queue->second.tickets = 1;
  queue->second.holder = thread_serial();
  return true;
}

void LockTurns::end_turn(const void* word) {
  const std::lock_guard lock(mutex_);
  Queue& queue = queues_.at(word);
  queue.holder = 0;
  if (++queue.served == queue.tickets) queues_.erase(word);
}

}  // namespace transom
