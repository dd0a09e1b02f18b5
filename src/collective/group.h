// The PEs of a collective: a team's members, or an active set with its pSync.
#pragma once

#include <optional>
#include <span>

#include "collective/rounds.h"
#include "collective/transfers.h"

namespace transom {

// The arrays of a collective may also be private memory, which only their own PE can reach. The
// offset of such an address is the pointer.
inline constexpr SegmentId private_segment{0x7f};
inline bool is_private(Address address) { return address.segment == private_segment; }
inline Address private_address(const void* pointer) {
  return {private_segment, reinterpret_cast<uintptr_t>(pointer)};
}

// Only one thread at a time may call a group's collectives, and they run in the order of the calls.
// Any thread may query its members.
class Group : Immovable {
 public:
  // Not collective. This PE must be one of `members`.
  Group(const GroupResources& resources, const Members& members, GroupId id);

  int size() const { return members_.size(); }
  int rank() const { return rank_; }
  int pe() const { return pe_; }  // this PE's world number
  int world_pe(int rank) const { return members_.world_pe(rank); }
  int rank_of(int world_pe) const { return members_.rank_of(world_pe); }  // -1 for a non-member
  const Members& members() const { return members_; }

  // Starts a blocking call, once the nonblocking ones before it are complete. The job ends unless
  // every member passes the same `call`.
  [[gnu::always_inline]] void begin(const CollectiveCall& call) {
    const uint64_t number = monitor_.log().count_call();
    if (last_queued_ != 0) [[unlikely]] {
      await(std::exchange(last_queued_, 0));
    }
    monitor_.block_on(number);
    call_size_ = call.size;
    monitor_.begin(call);
  }

  // The blocking call then passes its collective to this.
  template <class Value>
  [[gnu::always_inline]] Value wait(const Async<Value>& collective) {
    if constexpr (std::is_void_v<Value>) {
      if (collective.task() == &rounds_) return rounds_.wait(progress_);
    }
    return wait_for(progress_, collective);
  }

  // A nonblocking call gets its number from the first. Whichever thread advances the background
  // calls the other two around its collective.
  uint64_t queue_call() { return last_queued_ = monitor_.log().count_call(); }
  void begin_queued(const CollectiveCall& call);
  void finish_queued();

  // Any thread may call these two. Acquire: pairs with finish_queued().
  bool has_completed(uint64_t call) const {
    return completed_.load(std::memory_order_acquire) >= call;
  }
  void await(uint64_t call);

  // Whether begin() would not wait.
  bool is_idle() const { return has_completed(last_queued_); }

  // Waits for every member. It makes plain stores visible, but completes no context's work.
  Async<> sync() {
    lead_ = 0;
    if (flushes_in_sync_) [[unlikely]] {
      return sync_and_flush();
    }
    return rounds_.sync(Among::all);
  }

  // Replaces each value with its maximum over all members, and synchronises as sync() does. Pass a
  // value's complement to get its minimum.
  Async<> agree_on_max(std::span<uint64_t> values);

  // The lowest rank that passes true, if any does. Synchronises as sync() does.
  Async<std::optional<int>> first_rank_with(bool fact);

  // Counts a collective of `size` bytes that some members may leave before others enter it. If this
  // returns false, all must sync() first. So early messages take at most 4 MiB of a PE for each
  // link.
  bool may_run_ahead(size_t size) {
    lead_ += 1 + std::min(size, Channel::eager_limit) / (16 * KiB);
    return lead_ < CallLog::longest_lead && !checks_;
  }

  // The thread that advances a nonblocking collective has other duties too. A collective awaits
  // this after each piece of work, and makes its pieces no longer than longest_piece if
  // in_background().
  static constexpr size_t longest_piece = 512 * KiB;
  bool in_background() const { return transfers_.in_background; }
  Async<> pause_after(size_t bytes) {
    if (!in_background() || (worked_ += bytes) < longest_piece) return {};
    worked_ = 0;
    return Async<>(&pause_);
  }

  size_t longest_collected = sizeof(uint64_t);  // of the blocks in the last collect

  size_t call_size() const { return call_size_; }
  bool checks() const { return checks_; }  // TRANSOM_CHECK

  GroupMonitor& monitor() { return monitor_; }
  const Layout& layout() const { return layout_; }
  const Placement& placement();

  // A member that runs a different executable from this PE, or this PE if there is none.
  int other_executable() const { return other_executable_; }

  Rounds& rounds() { return rounds_; }
  Messages& messages() { return messages_; }
  Transfers& transfers() { return transfers_; }
  const SymmetricMemory& memory() const { return resources_.memory; }
  std::byte* own(Address address) const {
    if (is_private(address)) [[unlikely]] {
      return reinterpret_cast<std::byte*>(address.offset);  // NOLINT(performance-no-int-to-ptr)
    }
    return segments_[static_cast<size_t>(address.segment)]->base() + address.offset;
  }

 private:
  class Pause final : public Task {
    Status advance() override { return (is_over_ = !is_over_) ? Status::moved : Status::finished; }
    std::string describe() const override { return "its turn"; }
    bool is_over_ = false;
  };

  Async<> sync_and_flush();

  const GroupResources& resources_;
  Progress& progress_;
  std::span<const Segment* const> segments_;
  Members members_;
  int pe_;
  int rank_;
  int other_executable_;
  bool checks_;
  bool flushes_in_sync_;
  GroupMonitor monitor_;
  Layout layout_;
  std::optional<Placement> placement_;  // on first use
  Transfers transfers_;
  Messages messages_;
  Rounds rounds_;
  size_t lead_ = 0;
  size_t call_size_ = 0;

  uint64_t last_queued_ = 0;  // since the last blocking call
  std::atomic<uint64_t> completed_ = 0;
  size_t worked_ = 0;
  Pause pause_;
};

}  // namespace transom
