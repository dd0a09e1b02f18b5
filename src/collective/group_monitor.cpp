#include "collective/group_monitor.h"

#include <algorithm>
#include <set>

#include "memory/program.h"

namespace transom {

using namespace std::chrono_literals;

GroupMonitor::GroupMonitor(const GroupResources& resources, const Members& members, GroupId id)
    : resources_(resources),
      table_(resources.groups),
      membership_(resources.membership),
      members_(members),
      id_(id),
      salt_(static_cast<uint64_t>(id)) {
  table_.add(id, rounds_);
}

GroupMonitor::~GroupMonitor() { table_.remove(id_); }

std::vector<int> GroupMonitor::ascending_pes() const {
  std::vector<int> pes = members_.world_pes();
  std::ranges::sort(pes);
  return pes;
}

std::string GroupMonitor::name() const {
  if (id_ == GroupId::world) return "SHMEM_TEAM_WORLD";
  if (id_ == GroupId::shared) return "SHMEM_TEAM_SHARED";
  return concat(is_active_set(id_) ? "the active set of " : "the team of ", Pes{ascending_pes()});
}

std::optional<int> GroupMonitor::failed_member() const {
  for (const int pe : membership_.failed_pes()) {
    if (members_.rank_of(pe) >= 0) return pe;
  }
  return std::nullopt;
}

void GroupMonitor::check_each_member() const {
  if (const std::optional<int> pe = failed_member()) membership_.check(*pe);
}

std::string GroupMonitor::describe_wait(int pe, const std::function<bool()>& over) const {
  std::vector<int> others = ascending_pes();
  std::erase(others, resources_.host_map.pe());
  std::set<int> unanswered(others.begin(), others.end());
  std::vector<int> absent;
  ask_each(
      others, [&](int other) { return ask_status(other); },
      [&](int other, const ControlPayload& reply) {
        unanswered.erase(other);
        if (load_unaligned<GroupStatus>(reply.data()).rounds < rounds()) absent.push_back(other);
      },
      over);
  std::ranges::sort(absent);
  const std::vector<int> silent(unanswered.begin(), unanswered.end());

  std::string text;
  if (!absent.empty())
    add_item(text, "; ", Pes{absent}, absent.size() == 1 ? " has" : " have", " not arrived");
  if (!silent.empty())
    add_item(text, "; ", Pes{silent}, silent.size() == 1 ? " does" : " do", " not answer");
  if (text.empty())
    text = concat("all have arrived, and ", resources_.host_map.name_of(pe),
                  " has yet to do its part");
  return concat(name(), ": ",
                over() ? concat(resources_.host_map.name_of(pe), " has only now come") : text);
}

Query GroupMonitor::ask_status(int pe) const {
  return {resources_.control, pe, ControlKind::read_group, static_cast<uint64_t>(id_)};
}

GroupWait GroupMonitor::wait_for(int pe) const {
  if (short_name_[0] == '\0') name().copy(short_name_.data(), short_name_.size() - 1);
  GroupWait wait{.group = id_,
                 .round = rounds(),
                 .awaited = pe,
                 .blocks_pe = !resources_.concurrent,
                 .finalizing = finalizing_,
                 .group_name = short_name_};
  std::string call = current_call;
  if (call_.count != CollectiveCall::no_count) call += concat(" with a count of ", call_.count);
  if (call_.root != CollectiveCall::no_root) call += concat(" and the root ", call_.root);
  call.copy(wait.call.data(), wait.call.size() - 1);
  return wait;
}

GroupMonitor::LongWait::LongWait(const GroupMonitor& group, int pe)
    : group_(group),
      wait_(group.wait_for(pe)),
      handle_(group.table_.add(wait_)),
      detector_(group.resources_, wait_) {}

GroupMonitor::LongWait::~LongWait() { group_.table_.remove(handle_); }

void GroupMonitor::LongWait::review(Clock::duration waited) {
  group_.check_members();
  // Finalized PEs do not forward failures, so this PE may never learn that the awaited PE failed.
  if (waited > 2s && group_.membership_.active() && group_.membership_.released()) {
    fail(group_.resources_.host_map.name_of(wait_.awaited),
         " does not answer, and other PEs have finalized");
  }
  // A program's only thread cannot start another while it waits here.
  if (!wait_.blocks_pe && waited > next_count_ + 400ms) {
    next_count_ = waited;
    wait_.blocks_pe = program_has_one_thread();
    if (wait_.blocks_pe) group_.table_.mark_blocking(handle_);
  }
  detector_.step(waited);
}

// The other PE is blocked on this one, so its call soon appears in its group table.
void GroupMonitor::LongWait::report_mismatch() const {
  const int other = wait_.awaited;
  GroupWait theirs;
  for (const auto end = Clock::now() + 2s; theirs.group == GroupId::none && Clock::now() < end;) {
    ask_each(
        {&other, 1}, [&](int pe) { return group_.ask_status(pe); },
        [&](int /*pe*/, const ControlPayload& reply) {
          theirs = load_unaligned<GroupStatus>(reply.data()).wait;
        },
        [] { return false; });
  }
  std::string call = theirs.group == GroupId::none ? "another collective" : theirs.call.data();
  const char* cure = "every member must make the same collective call";
  if (theirs.group != GroupId::none && theirs.group != wait_.group) {
    call += concat(" on ", theirs.group_name.data());
    if (is_active_set(wait_.group))
      cure = "sets that differ need different pSync arrays, until a barrier parts their calls";
  } else if (call == wait_.call.data()) {
    cure = "they differ in a stride or a hint, or in an earlier call with a count of 0";
  }
  fail("on ", group_.name(), ", PE ", group_.resources_.host_map.pe(), " calls ", wait_.call.data(),
       " but PE ", other, " calls ", call, "; ", cure);
}

}  // namespace transom
