#include "collective/deadlock_detector.h"

#include <algorithm>

namespace transom {

void DeadlockDetector::step(Clock::duration waited) {
  using namespace std::chrono_literals;
  if (!query_ && waited >= next_search_) {
    last_ = own_;
    chain_ = concat("on ", own_.group_name.data(), " this PE waits for ");
    hops_ = 0;
    ask(own_.awaited);
  }
  if (!query_ || !query_->step()) return;
  next_search_ = waited + std::clamp<Clock::duration>(waited / 2, 500ms, 4s);
  const Query answered = *std::exchange(query_, std::nullopt);
  if (answered.reply() != nullptr)
    follow(asked_, load_unaligned<GroupStatus>(answered.reply()->data()));
}

// The hop limit ends a cycle that does not include this PE. The PEs on that cycle report it.
void DeadlockDetector::ask(int pe) {
  constexpr unsigned longest_search = 4096;
  if (++hops_ > longest_search) return;
  if (pe == resources_.host_map.pe()) return follow(pe, resources_.groups.status(last_.group));
  asked_ = pe;
  query_.emplace(resources_.control, pe, ControlKind::read_group,
                 static_cast<uint64_t>(last_.group));
}

void DeadlockDetector::follow(int pe, const GroupStatus& status) {
  const GroupWait& wait = status.wait;
  if (status.rounds == GroupStatus::unknown) return;
  if (status.rounds >= last_.round) {
    // `pe` has entered the round, so follow its own wait, except on the first hop. Otherwise all
    // members of a large team would query the one missing member.
    if (hops_ > 1 && pe != resources_.host_map.pe() && wait.group == last_.group &&
        wait.round == last_.round)
      ask(wait.awaited);
    return;
  }
  if (wait.finalizing && wait.group != last_.group) {
    fail("deadlock: ", chain_, "PE ", pe, ", which is in ", wait.call.data(),
         " and will never come; every member must make each collective call");
  }
  if (!wait.blocks_pe) return;
  if (pe == resources_.host_map.pe()) {
    fail("deadlock: ", chain_,
         "this PE; call the collectives of different teams in the same order on every PE");
  }
  constexpr size_t longest_text = 1000;
  if (chain_.size() < longest_text) {
    chain_ += concat("PE ", pe, ", which in ", wait.call.data(), " on ", wait.group_name.data(),
                     " waits for ");
    if (chain_.size() >= longest_text) chain_ += "more PEs, of which the last waits for ";
  }
  last_ = wait;
  ask(wait.awaited);
}

}  // namespace transom
