#include "profile/recorder.h"

#include <algorithm>

namespace transom {
namespace {

using namespace std::chrono_literals;

// What a timed call seems to take if it does nothing.
Clock::duration measure_clock() {
  std::array<Clock::duration, 33> times{};
  for (Clock::duration& time : times) {
    const auto start = Clock::now();
    time = Clock::now() - start;
  }
  return *std::ranges::min_element(times);
}

bool take_one(std::atomic<int64_t>& room) {
  return room.load(std::memory_order_relaxed) > 0 &&
         room.fetch_sub(1, std::memory_order_relaxed) > 0;
}

}  // namespace

Recorder::Recorder(int pes, TraceRoom& trace_room)
    : clock_cost_(measure_clock()), trace_room_(trace_room), peers_(static_cast<size_t>(pes)) {}

void Recorder::reset(int pes) {
  const std::lock_guard lock(mutex_);
  peers_ = std::vector<PeerTraffic>(static_cast<size_t>(pes));
  for (Tally& size : sizes_) size.clear();
  buckets_ = {};
  sites_.clear();
  events_.clear();
  by_triplet_.clear();
}

Recorder::Site& Recorder::add_site(const void* caller, const char* call, CallKind kind) {
  CodeAddress code = CodeAddress::of(caller);
  const std::lock_guard lock(mutex_);
  Site& site = sites_.emplace_back();
  site.code = std::move(code);
  site.caller = caller;
  site.call = call;
  site.kind = kind;
  site.next = std::exchange(bucket_of(caller), &site);
  return site;
}

void Recorder::count_collective(const Members& members, size_t bytes) {
  const Triplet* triplet = members.triplet();
  if (triplet == nullptr) {
    for (int rank = 0; rank < members.size(); ++rank)
      peers_[static_cast<size_t>(members.world_pe(rank))].in_collectives.add(bytes);
    return;
  }
  auto found = by_triplet_.find(*triplet);
  if (found == by_triplet_.end()) {
    const std::lock_guard lock(mutex_);
    found = by_triplet_.try_emplace(*triplet).first;
  }
  found->second.add(bytes);
}

std::vector<uint64_t> Recorder::sent_in_collectives() const {
  std::vector<uint64_t> sent;
  sent.reserve(peers_.size());
  for (const PeerTraffic& peer : peers_) sent.push_back(peer.in_collectives.get());
  const std::lock_guard lock(mutex_);
  for (const auto& [pes, bytes] : by_triplet_) {
    for (int index = 0; index < pes.size; ++index)
      sent[static_cast<size_t>(pes[index])] += bytes.get();
  }
  return sent;
}

// The interval grows with the site's count, so that a rare call is always timed. It is random, so
// that it cannot fall in step with a loop over the PEs.
Recorder* Recorder::start_sample() noexcept {
  constexpr uint64_t longest_mean = 128;
  const bool traces = trace_room_.short_calls.load(std::memory_order_relaxed) > 0;
  const uint64_t mean = traces ? 1 : std::clamp<uint64_t>(open_->count.get() / 64, 1, longest_mean);
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  open_->countdown = 1 + static_cast<uint32_t>((random_ >> 32) * (2 * mean - 1) >> 32);
  return start_clock(std::exchange(open_->interval, open_->countdown));
}

Recorder* Recorder::start_clock(uint32_t weight) noexcept {
  weight_ = weight;
  start_ = Clock::now();
  return this;
}

void Recorder::stop_clock() noexcept {
  const auto now = Clock::now();
  const auto slow_from = slow_since != Clock::time_point{} ? slow_since : now;
  const uint32_t weight = std::exchange(weight_, 0);
  std::chrono::nanoseconds time = now - slow_from;
  if (weight != 0) {
    const auto quick = std::max(slow_from - start_ - clock_cost_, Clock::duration{});
    // A sample far above the mean has most likely lost its core, which says nothing of the others.
    const std::chrono::nanoseconds mean(open_->nanoseconds.get() / open_->count.get());
    const auto typical = std::min(quick, std::max<Clock::duration>(50us, 4 * mean));
    time += quick + (weight - 1) * typical;
  }
  open_->nanoseconds.add(static_cast<uint64_t>(time.count()));
  const auto start = weight != 0 ? start_ : slow_from;
  trace(start, now - start);
  open_ = nullptr;
}

void Recorder::trace(Clock::time_point start, Clock::duration length) {
  if ((length >= 10us && take_one(trace_room_.long_calls)) || take_one(trace_room_.short_calls)) {
    const std::lock_guard lock(mutex_);
    try {
      events_.push_back({open_, start, length});
    } catch (const std::bad_alloc&) {
      // The trace counts the call as dropped.
    }
  }
}

std::vector<Recorder::Event> Recorder::events() const {
  const std::lock_guard lock(mutex_);
  return events_;
}

std::vector<const Recorder::Site*> Recorder::sites() const {
  const std::lock_guard lock(mutex_);
  std::vector<const Site*> sites;
  for (const Site& site : sites_) sites.push_back(&site);
  return sites;
}

}  // namespace transom
