// A group's rounds, in which its members pass whole values along the links of round_schedule.h.
#pragma once

#include <array>
#include <map>

#include "base/blocks.h"
#include "collective/kernels.h"
#include "collective/layout.h"
#include "collective/messages.h"

namespace transom {

// Uninitialized private memory.
class Scratch {
 public:
  explicit Scratch(size_t size = 0)
      : bytes_(size == 0 ? nullptr : std::make_unique_for_overwrite<Storage>(size)), size_(size) {}
  std::byte* data() const { return bytes_.get(); }
  size_t size() const { return size_; }

 private:
  using Storage = std::byte[];  // a vector would write to every page
  std::unique_ptr<Storage> bytes_;
  size_t size_;
};

// The members that take part: all, those of this host or of this run, or one of each host.
enum class Among : uint8_t { all, host, run, leaders };

// A round's `size` bytes go from `in` to `out`, which are the same or disjoint.
struct RoundValue {
  std::byte* out = nullptr;
  const std::byte* in = nullptr;
  size_t size = 0;
};

// A part of a round's result that is copied at its end.
struct Kept {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  Blocks blocks{};
};

// It is the task of the round that is under way. A round takes about 100 ns on one host, where a
// coroutine's frame would show, so it follows a list of steps instead.
class Rounds final : public Task, Immovable {
 public:
  Rounds(const Layout& layout, Messages& messages) : layout_(layout), messages_(messages) {}

  // No member leaves these two before all have entered, and each then sees the others' earlier
  // stores. The second gives each the combination of all values, in a fixed order.
  [[gnu::always_inline]] Async<> sync(Among among) {
    return start(plan_of(Pattern::sync, among), {}, nullptr);
  }
  [[gnu::always_inline]] Async<> combine(Among among, const RoundValue& value, Combine combine) {
    earlier_ = room_for(value.size) + value.size;
    incoming_ = earlier_ + value.size;
    return start(plan_of(Pattern::combine, among), value, combine);
  }

  // Gives each the value of the world's PE `root`, which waits for nobody. Among the leaders, the
  // root takes the place of its own.
  [[gnu::always_inline]] Async<> spread(Among among, int root, const RoundValue& value = {}) {
    return start(plan_of(Pattern::spread, among, root), value, nullptr);
  }

  // Only `root` waits, until the members of this host have entered.
  Async<> gather(int root) {
    return start(plan_of(Pattern::gather, Among::host, root), {}, nullptr);
  }

  // For a flat group. Each other member gets a block of value.size bytes, the one at its rank times
  // `stride`, and stores it in value.out at the sender's rank. What it sends must lie elsewhere.
  [[gnu::always_inline]] Async<> exchange(const RoundValue& value, size_t stride) {
    Async<> round = start(plan_of(Pattern::pairwise, Among::all), value, nullptr);
    stride_ = stride;
    keeps_value_ = false;
    return round;
  }

  // Leaves in `earlier` the combination of the earlier parties' values, unless there are none; and
  // if it is inclusive, in value.out that with this PE's own. The parties are the members of this
  // run, or else one of each run: the first or the last. `spare` is room for one more value.
  struct ScanOf {
    enum Parties : uint8_t { run, first_members, last_members } parties;
    bool inclusive;
    bool along_chain = false;
  };
  [[gnu::always_inline]] Async<> scan(ScanOf of, const RoundValue& value, std::byte* earlier,
                                      std::byte* spare, Combine add) {
    const int variant = of.parties * 4 + (of.inclusive ? 2 : 0) + (of.along_chain ? 1 : 0);
    Async<> round = start(plan_of(Pattern::scan, Among::run, variant), value, add);
    earlier_ = earlier;
    incoming_ = spare;
    keeps_value_ = of.inclusive;
    return round;
  }

  // For the round that has just been started.
  [[gnu::always_inline]] void keep(const Kept& kept) { kept_ = kept; }

  // Room for the value of the next round, and after that for two more.
  std::byte* room_for(size_t size) {
    if (scratch_.size() < 3 * size) scratch_ = Scratch(std::max<size_t>(3 * size, 256));
    return scratch_.data();
  }

  Status advance() override;
  std::string describe() const override { return messages_.describe(); }
  void review() override;

  // wait_for() the round.
  void wait(Progress& progress);

 private:
  enum class Pattern : uint8_t { sync, combine, spread, gather, scan, pairwise };

  // Of a step. Between neighbours the first two mostly do all of it.
  enum class Stage : uint8_t { unsent, unreceived, with_messages };

  struct Step {
    Channel* to;
    Channel* from;
    RingChannel* to_ring;  // the same, if they lead to neighbours
    RingChannel* from_ring;
    Merge merge;
    size_t sent_block;
    size_t received_block;
    bool is_one_way;  // its round is
  };
  using Plan = std::vector<Step>;

  struct PlanName {
    Pattern pattern;
    Among among;
    int root;  // or the variant of a scan
    auto operator<=>(const PlanName&) const = default;
  };

  [[gnu::always_inline]] const Plan& plan_of(Pattern pattern, Among among, int root = Hop::nobody) {
    const auto* recent = recent_plans_[static_cast<size_t>(pattern)];
    if (recent != nullptr && recent->first.among == among && recent->first.root == root)
        [[likely]] {
      return recent->second;
    }
    return find_plan({pattern, among, root});
  }

  const Plan& find_plan(PlanName name);
  RoundSteps steps_of(PlanName name) const;
  RoundSteps scan_steps(int variant) const;

  [[gnu::always_inline]] Async<> start(const Plan& plan, const RoundValue& value, Combine combine) {
    next_ = plan.data();
    end_ = next_ + plan.size();
    stage_ = Stage::unsent;
    value_.out = value.out;
    value_.in = value.in;
    value_.size = value.size;
    combine_ = combine;
    kept_.to = nullptr;
    keeps_value_ = true;
    return Async<>(this);
  }

  void wait_long(Progress& progress);
  bool take_short_cuts();
  void leave_to_messages();
  std::span<const std::byte> sent() const;
  std::byte* landing() const;
  void merge(const std::byte* received);
  void finish();

  const Layout& layout_;
  Messages& messages_;
  std::map<PlanName, Plan> plans_;
  std::array<const std::pair<const PlanName, Plan>*, 6> recent_plans_{};  // by pattern
  Scratch scratch_;

  // The round that is under way. value_.in is its value so far.
  const Step* next_ = nullptr;
  const Step* end_ = nullptr;
  Stage stage_ = Stage::unsent;
  bool keeps_value_ = true;
  RoundValue value_;
  size_t stride_ = 0;
  std::byte* earlier_ = nullptr;
  std::byte* incoming_ = nullptr;
  Combine combine_ = nullptr;
  Kept kept_;
};

}  // namespace transom
