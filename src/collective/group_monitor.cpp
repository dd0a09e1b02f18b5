#include "collective/group_monitor.h"

#include <algorithm>
#include <set>

#include "channel/channels.h"
#include "memory/program.h"

namespace transom {

using namespace std::chrono_literals;

GroupMonitor::GroupMonitor(const GroupResources& resources, const Members& members, GroupId id)
    : resources_(resources),
      table_(resources.groups),
      membership_(resources.membership),
      members_(members),
      id_(id),
      log_(table_.add(id, members)),
      signature_(static_cast<uint64_t>(id)) {}

GroupMonitor::~GroupMonitor() { table_.remove(id_); }

std::optional<int> GroupMonitor::failed_member() const {
  for (const int pe : membership_.failed_pes()) {
    if (members_.rank_of(pe) >= 0) return pe;
  }
  return std::nullopt;
}

std::string GroupMonitor::describe_wait(const std::function<bool()>& over) const {
  const int pe = awaited_;
  const uint64_t call = log_->begun();
  std::vector<int> others = members_.ascending_pes();
  std::erase(others, resources_.host_map.pe());
  std::set<int> unanswered(others.begin(), others.end());
  std::vector<int> absent;
  ask_each(
      others, [&](int other) { return table_.ask_status(other, id_, call); },
      [&](int other, const ControlPayload& reply) {
        unanswered.erase(other);
        if (load_unaligned<GroupStatus>(reply.data()).calls < call) absent.push_back(other);
      },
      over);
  std::ranges::sort(absent);
  const std::vector<int> silent(unanswered.begin(), unanswered.end());

  std::string text;
  if (!absent.empty())
    add_item(text, "; ", Pes{absent}, absent.size() == 1 ? " has" : " have", " not arrived");
  if (!silent.empty())
    add_item(text, "; ", Pes{silent}, silent.size() == 1 ? " does" : " do", " not answer");
  const std::string late = pe == Hop::nobody ? "a member" : resources_.host_map.name_of(pe);
  if (text.empty()) text = concat("all have arrived, and ", late, " has yet to do its part");
  if (const auto relay = pe == Hop::nobody ? std::nullopt : resources_.channels.relay_to(pe)) {
    text += concat("; ", resources_.host_map.name_of(*relay), " relays for PE ", pe,
                   ", and may be stopped");
  }
  return concat(name(), ": ", over() ? concat(late, " has only now come") : text);
}

GroupWait GroupMonitor::wait_for(int pe) {
  if (short_name_[0] == '\0') name().copy(short_name_.data(), short_name_.size() - 1);
  awaited_ = pe;
  return {.group = id_,
          .call = log_->find(log_->begun()),
          .awaited = pe,
          .finalizing = finalizing_,
          .group_name = short_name_};
}

GroupMonitor::LongWait::LongWait(GroupMonitor& group, int pe)
    : group_(group),
      symptoms_{group.wait_for(pe)},
      handle_(group.table_.add(symptoms_.wait)),
      diagnosis_(diagnose(group.resources_, symptoms_)) {}

GroupMonitor::LongWait::~LongWait() {
  group_.table_.remove(handle_);
  group_.awaited_ = Hop::nobody;
}

void GroupMonitor::LongWait::review(bool has_refused) {
  group_.check_members();
  const auto now = Clock::now();
  // Finalized PEs do not forward failures, so this PE may never learn that the awaited PE failed.
  if (now - since_ > 2s && group_.membership_.active() && group_.membership_.released()) {
    fail(group_.resources_.host_map.name_of(pe()),
         " does not answer, and other PEs have finalized");
  }
  GroupWait& wait = symptoms_.wait;
  if (!wait.blocks_pe && group_.blocking_call_ >= wait.call.number) {
    wait.blocks_pe = !group_.resources_.concurrent;
    // A program's only thread cannot start another while it waits here.
    if (!wait.blocks_pe && now - threads_counted_ > 400ms) {
      threads_counted_ = now;
      wait.blocks_pe = program_has_one_thread();
    }
    if (wait.blocks_pe) group_.table_.mark_blocking(handle_);
  }
  symptoms_.has_refused = has_refused;
  diagnosis_.task()->advance();
}

}  // namespace transom
