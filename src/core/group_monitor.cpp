#include "core/group_monitor.h"

#include <algorithm>
#include <set>

#include "memory/program.h"
#include "route/node.h"

namespace transom {

using namespace std::chrono_literals;

GroupMonitor::GroupMonitor(Node& node, GroupTable& table, const Members& members, GroupId id,
                           bool concurrent)
    : node_(node),
      table_(table),
      survival_(node.survival()),
      members_(members),
      id_(id),
      concurrent_(concurrent),
      salt_(static_cast<uint64_t>(id)) {
  table.add(id, rounds_);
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
  for (const int pe : survival_.failed_pes()) {
    if (members_.rank_of(pe) >= 0) return pe;
  }
  return std::nullopt;
}

void GroupMonitor::check_each_member() const {
  if (const std::optional<int> pe = failed_member()) survival_.check(*pe);
}

std::string GroupMonitor::describe_wait(int pe, const std::function<bool()>& over) const {
  std::vector<int> others = ascending_pes();
  std::erase(others, node_.pe());
  std::set<int> unanswered(others.begin(), others.end());
  std::vector<int> absent;
  ask_each(
      others, [&](int other) { return node_.read_group(other, static_cast<uint64_t>(id_)); },
      [&](int other, const Reply& reply) {
        unanswered.erase(other);
        if (load_unaligned<Standing>(reply.data()).rounds < rounds()) absent.push_back(other);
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
    text =
        concat("all have arrived, and ", node_.directory().name_of(pe), " has yet to do its part");
  return concat(name(), ": ",
                over() ? concat(node_.directory().name_of(pe), " has only now come") : text);
}

GroupWait GroupMonitor::wait_for(int pe) const {
  if (short_name_[0] == '\0') name().copy(short_name_.data(), short_name_.size() - 1);
  GroupWait wait{.group = id_,
                 .round = rounds(),
                 .awaited = pe,
                 .blocks_pe = !concurrent_,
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
      detector_(group.node_, group.table_, wait_) {}

GroupMonitor::LongWait::~LongWait() { group_.table_.remove(handle_); }

void GroupMonitor::LongWait::review(Clock::duration waited) {
  group_.check_members();
  // News of a death in the last barrier may find no way past the PEs that have left.
  if (waited > 2s && group_.survival_.active() && group_.survival_.released()) {
    fail(group_.node_.directory().name_of(wait_.awaited),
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

// That PE cannot finish its call without this one, and lists it once it has waited for a moment.
void GroupMonitor::LongWait::report_mismatch() const {
  Node& node = group_.node_;
  const int other = wait_.awaited;
  GroupWait theirs;
  for (const auto end = Clock::now() + 2s; theirs.group == GroupId::none && Clock::now() < end;) {
    ask_each(
        {&other, 1},
        [&](int pe) { return node.read_group(pe, static_cast<uint64_t>(wait_.group)); },
        [&](int /*pe*/, const Reply& reply) {
          theirs = load_unaligned<Standing>(reply.data()).wait;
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
  fail("on ", group_.name(), ", PE ", node.pe(), " calls ", wait_.call.data(), " but PE ", other,
       " calls ", call, "; ", cure);
}

}  // namespace transom
