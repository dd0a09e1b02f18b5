#include "rma/weak_ordering.h"

#include <algorithm>

#include "debug/call_stack.h"
#include "rma/endpoint.h"

namespace transom {

using namespace std::chrono_literals;

constexpr size_t most_held = 4096;
constexpr size_t most_bytes_kept = 64 * MiB;
constexpr Clock::duration first_delay = 100ms;
// A line's first four calls are held at least this long.
constexpr Clock::duration early_delay = first_delay / 4 / 4;
// A shorter one is not worth a sleep.
constexpr auto shortest_pause = 50us;

Clock::duration WeakOrdering::next_delay(const void* call_site) {
  const std::lock_guard lock(calls_mutex_);
  const int64_t calls = ++calls_[call_site];
  return first_delay / calls / calls;
}

void WeakOrdering::allow_stores_to(int pe) {
  const std::lock_guard lock(contexts_mutex_);
  if (has_pointer_[pe].exchange(true)) return;
  for (HeldOperations* context : contexts_) context->prepare_for_operation(pe);
}

HeldOperations::HeldOperations(Context& context, WeakOrdering& ordering)
    : context_(context),
      ordering_(ordering),
      random_(uint64_t{ordering.seed()} << 32 | static_cast<uint32_t>(ordering.pe())) {
  const std::lock_guard lock(ordering.contexts_mutex_);
  ordering.contexts_.insert(this);
}

HeldOperations::~HeldOperations() {
  {
    const std::lock_guard outer(ordering_.contexts_mutex_);
    ordering_.contexts_.erase(this);
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  if (timekeeper_.joinable()) timekeeper_.join();
}

// The program's operations.

// A packed copy of a blocking put's source. Null if there can be none.
std::shared_ptr<std::byte[]> HeldOperations::keep(const Move& move, const Blocks& blocks) const {
  const size_t size = blocks.size * blocks.count;
  if (size > most_bytes_kept || context_.involves_gpu({SegmentId::heap, 0}, move.local))
    return nullptr;
  auto copy = std::make_shared_for_overwrite<std::byte[]>(size);
  copy_blocks(copy.get(), move.local, {blocks.size, blocks.from_stride, blocks.size, blocks.count});
  return copy;
}

void HeldOperations::put_signal(const void* site, Address to, const void* from, size_t size,
                                const std::optional<Signal>& signal, int pe, Mode mode) {
  const bool frees_source = mode == Mode::blocking && size != 0;
  const auto copy = frees_source ? keep(Move::of_put(to, from, pe), Blocks::of(size)) : nullptr;
  const auto start = [=, this] {
    const void* source = copy ? copy.get() : from;
    signal ? context_.put_signal(to, source, size, *signal, pe, mode)
           : context_.put(to, source, size, pe, mode);
  };
  if (frees_source && !copy) {
    prepare_for_operation(pe);
    return start();
  }
  hold({.start = start, .pe = pe, .bytes_kept = copy ? size : 0, .site = site});
}

void HeldOperations::put_blocks(const void* site, const Move& move, const Blocks& blocks) {
  const auto copy = keep(move, blocks);
  if (!copy) {
    prepare_for_operation(move.pe);
    return context_.move_blocks(move, blocks);
  }
  const auto start = [=, this] {
    context_.move_blocks(Move::of_put(move.remote, copy.get(), move.pe),
                         {blocks.to_stride, blocks.size, blocks.size, blocks.count});
  };
  hold({.start = start, .pe = move.pe, .bytes_kept = blocks.size * blocks.count, .site = site});
}

void HeldOperations::get(const void* site, void* to, Address from, size_t size, int pe, Mode mode) {
  const auto start = [=, this] { context_.get(to, from, size, pe, mode); };
  if (mode == Mode::blocking) {
    note_fetch(from, pe);
    return start();
  }
  spoil(to, from, size, pe);
  hold({.start = start, .pe = pe, .is_get = true, .site = site});
}

void HeldOperations::atomic(const void* site, Address word, const Atomic& atomic, void* old, int pe,
                            Mode mode) {
  const auto start = [=, this] { context_.atomic(word, atomic, old, pe, mode); };
  if (old != nullptr && mode == Mode::blocking) {
    note_fetch(word, pe);
    prepare_for_operation(pe);
    return start();
  }
  if (old != nullptr) spoil(old, word, atomic.width, pe);
  hold({.start = start, .pe = pe, .site = site});
}

// Fills a buffer that is to get a result with garbage, unless it is also the result's source.
void HeldOperations::spoil(void* buffer, Address source, size_t size, int pe) {
  const std::byte* own =
      pe == ordering_.pe() ? context_.resources_.memory.mapped(source, pe) : nullptr;
  if (own != nullptr && overlap(buffer, size, own, size)) return;
  if (context_.involves_gpu({SegmentId::heap, 0}, buffer)) return;
  const std::lock_guard lock(mutex_);
  std::memset(buffer, static_cast<int>(0x80 + random_() % 0x7f), size);
}

// Two in a row from one place are taken for a loop that waits.
void HeldOperations::note_fetch(Address address, int pe) {
  const std::lock_guard lock(mutex_);
  const std::tuple place(pe, address.segment, address.offset);
  if (std::exchange(last_fetch_, place) == place) overtake();
}

void HeldOperations::prepare_for_operation(int pe) {
  const std::lock_guard lock(mutex_);
  release_in_turns(
      [&](const Operation& each) { return each.pe == pe && each.epoch < epoch_ && !each.is_get; });
  enter_epoch(epoch_);
}

void HeldOperations::hold(Operation operation) {
  const std::lock_guard lock(mutex_);
  if (held_.size() == most_held || bytes_kept_ + operation.bytes_kept > most_bytes_kept) {
    release([](const Operation& /*each*/) { return true; });
  }
  if (!timekeeper_.joinable())
    timekeeper_ = start_service_thread("transom-order", [this] { keep_time(); });
  operation.epoch = epoch_;
  operation.due = Clock::time_point::max();
  if (!operation.is_get) {
    operation.delay = ordering_.next_delay(operation.site);
    operation.due =
        std::max(first_due_, Clock::now() + std::max<Clock::duration>(operation.delay, 1ms));
    if (first_due_ == Clock::time_point{}) first_due_ = operation.due;
  }
  if (operation.due < wake_) {
    wake_ = operation.due;
    changed_.notify_one();
  }
  bytes_kept_ += operation.bytes_kept;
  last_fetch_ = {-1, {}, 0};
  held_.push_back(std::move(operation));
}

// What lets them go.

void HeldOperations::fence() {
  const std::lock_guard lock(mutex_);
  ++epoch_;
  release_in_turns(
      [&](const Operation& each) { return ordering_.may_store_to(each.pe) && !each.is_get; });
  release_fence();  // as in Context::fence()
}

void HeldOperations::complete(int pe) {
  const std::lock_guard lock(mutex_);
  const auto is_covered = [&](const Operation& each) {
    return pe == Context::every_pe || each.pe == pe;
  };
  const std::vector<Clock::duration> pauses = assign_turns(is_covered);
  // A peer that has passed a sync with this PE may be about to read too early.
  if (!pauses.empty()) std::this_thread::sleep_for(pauses.front() / 4);
  for (unsigned turn = 1; turn < pauses.size(); ++turn) {
    release([&](const Operation& each) { return is_covered(each) && each.turn == turn; });
    const auto is_left = [&](const Operation& each) { return is_covered(each) && !each.is_get; };
    if (std::ranges::none_of(held_, is_left)) break;
    std::this_thread::sleep_for(pauses[turn - 1]);
  }
  release(is_covered);
  full_fence();  // as in Context::quiet()
}

void HeldOperations::hurry() {
  yield_to_newer_contexts();
  const std::lock_guard lock(mutex_);
  overtake();
}

// Nothing orders two contexts, so a flag that a later call has sent on another may arrive first.
void HeldOperations::yield_to_newer_contexts() {
  std::unique_lock lock(mutex_);
  const Operation* own = newest_without_turn();
  if (own == nullptr || own->delay / 4 < shortest_pause) return;
  const Clock::time_point made = own->made;
  const Clock::duration pause = own->delay / 4;
  lock.unlock();
  bool any = false;
  {
    const std::lock_guard outer(ordering_.contexts_mutex_);
    for (HeldOperations* other : ordering_.contexts_)
      any |= other != this && other->hurry_if_newer(made);
  }
  if (any) std::this_thread::sleep_for(pause);
}

// It leaves the work to the timekeeper, so that one context never waits for another's peer.
bool HeldOperations::hurry_if_newer(Clock::time_point time) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  Operation* newest = lock ? newest_without_turn() : nullptr;
  if (newest == nullptr || newest->made <= time) return false;
  newest->due = time;
  changed_.notify_one();
  return true;
}

// The program may wait in any way, even by plain loads, so nothing is held for ever.
void HeldOperations::keep_time() try {
  for (std::unique_lock lock(mutex_); !is_ending_;) {
    const auto now = Clock::now();
    release([&](const Operation& each) { return each.turn != 0 && each.due <= now; });
    const auto is_due = [&](const Operation& each) { return each.due <= now; };
    if (std::ranges::any_of(held_, is_due)) {
      lock.unlock();
      yield_to_newer_contexts();
      lock.lock();
      if (is_ending_) return;
      if (std::ranges::any_of(held_, is_due)) overtake();
    }
    wake_ = Clock::time_point::max();
    for (const Operation& each : held_) wake_ = std::min(wake_, each.due);
    changed_.wait_until(lock, std::min(wake_, now + 1h));
  }
} catch (const std::exception& error) {
  const std::lock_guard lock(context_.resources_.services.engine);
  context_.resources_.services.peers.report(error.what());
}

HeldOperations::Operation* HeldOperations::newest_without_turn() {
  const auto newest = std::find_if(held_.rbegin(), held_.rend(), [](const Operation& each) {
    return !each.is_get && each.turn == 0;
  });
  return newest != held_.rend() ? &*newest : nullptr;
}

// For the chosen operations that have none. Returns the pause after each turn.
std::vector<Clock::duration> HeldOperations::assign_turns(const Filter& is_chosen) {
  std::vector<Clock::duration> pauses;
  std::map<const void*, unsigned> turns;  // by site
  for (auto each = held_.rbegin(); each != held_.rend(); ++each) {
    if (each->is_get || each->turn != 0 || !is_chosen(*each)) continue;
    // One line may send both data and flag, so the newest and a line's first calls go alone.
    unsigned turn = pauses.size() + 1;
    if (!pauses.empty() && each->delay < early_delay)
      turn = turns.try_emplace(each->site, turn).first->second;
    if (turn > pauses.size()) pauses.push_back(each->delay);
    each->turn = turn;
  }
  if (pauses.empty()) return pauses;
  first_due_ = {};
  std::vector<Clock::time_point> times{Clock::now()};
  for (Clock::duration& pause : pauses) {
    pause /= std::max<Clock::rep>(std::ssize(pauses) - 1, 1);
    if (pause < shortest_pause) pause = {};
    times.push_back(times.back() + pause);
  }
  for (Operation& each : held_) {
    if (each.turn == 0 || std::exchange(each.is_timed, true)) continue;
    each.due = times[each.turn - 1];
    each.pause = pauses[each.turn - 1];
  }
  return pauses;
}

void HeldOperations::overtake() {
  if (assign_turns([](const Operation& /*each*/) { return true; }).empty()) return;
  const auto now = Clock::now();
  release([&](const Operation& each) { return each.turn != 0 && each.due <= now; });
  if (!held_.empty()) changed_.notify_one();
}

// Starts the chosen operations and those that a fence puts before them, in an order by the seed.
void HeldOperations::release(const Filter& is_chosen) {
  std::map<int, uint64_t> last_epochs;  // by PE
  for (const Operation& each : held_) {
    if (is_chosen(each)) last_epochs[each.pe] = each.epoch;
  }
  if (last_epochs.empty()) return;
  std::vector<Operation> leaving;
  std::vector<Operation> staying;
  for (Operation& each : held_) {
    const auto last = last_epochs.find(each.pe);
    const bool is_before = last != last_epochs.end() && each.epoch < last->second && !each.is_get;
    (is_before || is_chosen(each) ? leaving : staying).push_back(std::move(each));
  }
  held_ = std::move(staying);
  if (held_.empty()) first_due_ = {};
  for (const Operation& each : leaving) bytes_kept_ -= each.bytes_kept;
  std::ranges::shuffle(leaving, random_);
  std::ranges::stable_sort(leaving, {},
                           [](const Operation& each) { return std::pair(each.epoch, each.turn); });
  const char* const call = current_call;
  const Operation* last = nullptr;
  for (const Operation& each : leaving) {
    // Several turns leave together when a later fence forces them out.
    if (last != nullptr && last->epoch == each.epoch && last->turn != each.turn)
      std::this_thread::sleep_for(last->pause);
    last = &each;
    // These two are for a hang report.
    const DeferredCall deferred(each.site);
    current_call = each.call;
    enter_epoch(each.epoch);
    each.start();
  }
  current_call = call;
}

void HeldOperations::release_in_turns(const Filter& is_chosen) {
  assign_turns(is_chosen);
  release(is_chosen);
}

void HeldOperations::enter_epoch(uint64_t epoch) {
  if (std::exchange(started_epoch_, epoch) == epoch) return;
  release_fence();  // as in Context::fence()
  context_.fence_endpoints();
}

}  // namespace transom
