#include "collective/rounds.h"

#include <algorithm>

namespace transom {
namespace {

// Whether what is received takes the place of a value, and is not combined with it.
bool replaces(Merge merge) {
  return merge == Merge::replace || merge == Merge::first_earlier || merge == Merge::first_prefix;
}

}  // namespace

[[gnu::noinline]] const Rounds::Plan& Rounds::find_plan(PlanName name) {
  auto found = plans_.find(name);
  if (found == plans_.end()) {
    // A program may take each PE of a large team for the root in turn.
    constexpr size_t most_plans = 64;
    if (plans_.size() == most_plans) {
      plans_.clear();
      recent_plans_ = {};
    }
    const bool is_one_way = name.pattern == Pattern::spread || name.pattern == Pattern::scan;
    Plan plan;
    for (const auto& [hop, merge, sent, received] : steps_of(name)) {
      Channel* to = messages_.channel(hop.to);
      Channel* from = messages_.channel(hop.from);
      plan.push_back({to, from, dynamic_cast<RingChannel*>(to), dynamic_cast<RingChannel*>(from),
                      merge, static_cast<size_t>(sent), static_cast<size_t>(received), is_one_way});
    }
    found = plans_.emplace(name, std::move(plan)).first;
  }
  recent_plans_[static_cast<size_t>(name.pattern)] = &*found;
  return found->second;
}

RoundSteps Rounds::steps_of(PlanName name) const {
  if (name.pattern == Pattern::scan) return scan_steps(name.root);
  if (name.pattern == Pattern::pairwise) {
    return pairwise_steps(layout_.hosts() == 1 ? layout_.locals() : layout_.leaders());
  }
  Levels levels;
  if (name.among == Among::all || name.among == Among::leaders) levels.leaders = layout_.leaders();
  if (name.among != Among::leaders) {
    levels.locals = name.among == Among::run ? layout_.run() : layout_.locals();
  }
  if (name.pattern == Pattern::sync) return sync_steps(levels);
  if (name.pattern == Pattern::combine) return combine_steps(levels);
  const std::span locals = levels.locals.pes;
  const auto found = std::ranges::find(locals, name.root);
  const int place = found == locals.end() ? 0 : static_cast<int>(found - locals.begin());
  if (name.pattern == Pattern::gather) return gather_steps(levels.locals, place);
  return spread_steps(levels, {name.root, layout_.host_of(name.root), place});
}

RoundSteps Rounds::scan_steps(int variant) const {
  const int parties = variant / 4;
  const std::vector<int> pes = parties == ScanOf::run
                                   ? std::vector(layout_.run().pes.begin(), layout_.run().pes.end())
                                   : layout_.one_of_each_run(parties == ScanOf::first_members);
  const auto own =
      static_cast<int>(std::ranges::find(pes, layout_.run()[layout_.run().own]) - pes.begin());
  RoundSteps steps = ((variant & 1) != 0 ? chain_scan_steps : doubling_scan_steps)(
      own, static_cast<int>(pes.size()), (variant & 2) != 0);
  for (RoundStep& step : steps)
    step.hop = between_pes(step.hop, [&](int party) { return pes[party]; });
  return steps;
}

inline std::span<const std::byte> Rounds::sent() const {
  return {value_.in + next_->sent_block * stride_, value_.size};
}

inline std::byte* Rounds::landing() const {
  if (next_->merge == Merge::replace) return value_.out + next_->received_block * value_.size;
  return replaces(next_->merge) ? earlier_ : incoming_;
}

inline void Rounds::merge(const std::byte* received) {
  const size_t size = value_.size;
  if (size == 0) return;
  std::byte* out = value_.out;
  const std::byte* in = value_.in;
  const Merge merge = next_->merge;
  if (merge == Merge::append) {
    combine_(out, in, received, size);
  } else if (merge == Merge::prepend) {
    combine_(out, received, in, size);
  } else if (replaces(merge)) {
    if (landing() != received) copy_value(landing(), received, size);
    if (merge == Merge::first_earlier) return;
    if (merge == Merge::first_prefix) combine_(out, received, in, size);
  } else {
    combine_(earlier_, earlier_, received, size);
    if (merge == Merge::more_earlier) return;
    combine_(out, merge == Merge::more_prefix ? received : earlier_, in, size);
  }
  value_.in = out;
}

// Returns whether the step is done.
inline bool Rounds::take_short_cuts() {
  const Step& step = *next_;
  if (stage_ == Stage::unsent) {
    if (step.to != nullptr &&
        (step.to_ring == nullptr || !messages_.send_now(*step.to_ring, sent()))) {
      leave_to_messages();
      return false;
    }
    if (step.from == nullptr) return true;
    stage_ = Stage::unreceived;
  }
  using enum RingChannel::Received;
  const auto received = step.from_ring == nullptr
                            ? no
                            : messages_.receive_now(*step.from_ring, value_.size,
                                                    [this](const std::byte* data) { merge(data); });
  if (received == no) leave_to_messages();
  return received == yes;
}

[[gnu::noinline]] void Rounds::leave_to_messages() {
  if (stage_ == Stage::unsent)
    messages_.send(*next_->to, Ranges::of(sent().data(), value_.size), next_->is_one_way);
  if (next_->from != nullptr) messages_.receive(*next_->from, Ranges::of(landing(), value_.size));
  stage_ = Stage::with_messages;
}

inline void Rounds::finish() {
  if (value_.in != value_.out && keeps_value_) store_bytes(value_.out, value_.in, value_.size);
  if (kept_.to != nullptr) copy_blocks(kept_.to, kept_.from, kept_.blocks);
  // A program may have a thousand teams.
  constexpr size_t most_kept = 32 * KiB;
  if (scratch_.size() > most_kept) scratch_ = Scratch();
}

Task::Status Rounds::advance() {
  for (Status least = Status::waiting; next_ != end_; ++next_, least = Status::stepped) {
    if (stage_ == Stage::with_messages || !take_short_cuts()) {
      if (stage_ != Stage::with_messages) return least;
      const Status status = messages_.advance();
      if (status != Status::finished) return std::max(status, least);
      if (next_->from != nullptr) merge(landing());
    }
    stage_ = Stage::unsent;
  }
  finish();
  return Status::finished;
}

[[gnu::noinline]] void Rounds::review() {
  if (stage_ == Stage::unreceived) {
    leave_to_messages();
  } else {
    messages_.review();
  }
}

[[gnu::noinline]] void Rounds::wait_long(Progress& progress) { wait_for(progress, *this); }

// A neighbour's message mostly comes within a few spins, beside which a backoff's work would show.
[[gnu::flatten]] void Rounds::wait(Progress& progress) {
  constexpr unsigned most_spins = 16;
  while (advance() != Status::finished) {
    if (stage_ != Stage::unreceived || progress.oversubscribed()) return wait_long(progress);
    has_waited = true;
    for (unsigned spins = 0; !next_->from_ring->has_slot(); relax_cpu()) {
      if (++spins == most_spins) return wait_long(progress);
    }
  }
}

}  // namespace transom
