#include "collective/diagnosis.h"

#include <algorithm>

namespace transom {
namespace {

using namespace std::chrono_literals;

constexpr const char* same_call_cure = "every member must make the same collective call";

template <class Condition>
class Until final : public Task {
 public:
  explicit Until(Condition holds) : holds_(holds) {}
  Status advance() override { return holds_() ? Status::finished : Status::waiting; }
  std::string describe() const override { return "another PE to say which collective it is in"; }

 private:
  Condition holds_;
};

// Leaves `reply` alone if there is none.
template <class Reply>
Async<> await_reply(Query& query, Reply& reply) {
  Until ended([&query] { return query.step(); });
  co_await Async<>(&ended);
  if (query.reply() != nullptr) reply = load_unaligned<Reply>(query.reply()->data());
}

// The first call that is known to differ. Both numbers are 0 if there is none.
struct Mismatch {
  CallRecord ours;
  CallRecord theirs;
};

// A signature covers all earlier calls too, so this goes back from `call` until the two agree.
Async<Mismatch> find_mismatch(const GroupTable& table, int pe, GroupId group, uint64_t call) {
  Mismatch found;
  for (;; call = found.ours.number - 1) {
    Query query = table.ask_record(pe, group, call);
    CallRecord theirs;
    co_await await_reply(query, theirs);
    const CallRecord ours = table.record(group, theirs.number);
    if (theirs.number == 0 || ours.number != theirs.number || ours.signature == theirs.signature)
      break;
    found = {ours, theirs};
  }
  co_return found;
}

std::string explain(const Mismatch& mismatch, int pe, int other) {
  return concat("PE ", pe, " calls ", mismatch.ours.text.data(), " but PE ", other, " calls ",
                mismatch.theirs.text.data(), "; ",
                mismatch.ours.text == mismatch.theirs.text
                    ? "they differ in a stride, in a hint, or in whether an array is GPU memory"
                    : same_call_cure);
}

// A collective may keep each member until all have called it. The search follows the awaited member
// to the call that blocks it, then to a member missing from that call, and so on. A chain that
// returns to this PE is a deadlock, however slow the PEs or the network are.
Async<> find_deadlock(const GroupResources& resources, const GroupWait& own) {
  // The limit ends a cycle that does not include this PE. The PEs on that cycle report it.
  constexpr unsigned longest_search = 4096;
  constexpr size_t longest_text = 1000;
  const int self = resources.host_map.pe();
  std::string chain = concat("deadlock: on ", own.group_name.data(), " this PE waits for ");
  GroupWait last = own;
  int pe = own.awaited;
  for (unsigned hops = 0; hops < longest_search; ++hops) {
    GroupStatus status{GroupStatus::unknown, {}};
    if (pe == self) {
      status = resources.groups.status(last.group, last.call.number);
    } else {
      Query query = resources.groups.ask_status(pe, last.group, last.call.number);
      co_await await_reply(query, status);
    }
    const GroupWait& wait = status.wait;
    if (status.calls == GroupStatus::unknown) break;
    if (status.calls >= last.call.number) {
      // `pe` has made the call, so follow its own wait, except on the first hop. Otherwise all
      // members of a large team would query the one missing member.
      if (hops == 0 || pe == self || wait.group != last.group ||
          wait.call.number > last.call.number)
        break;
    } else if (wait.finalizing && wait.group != last.group) {
      fail(chain, "PE ", pe, ", which is in ", wait.call.text.data(),
           " and will never come; every member must make each collective call");
    } else if (!wait.blocks_pe || (pe == self && wait.group != own.group)) {
      break;
    } else if (pe == self) {
      fail(chain, "this PE; call the collectives of different teams in the same order on every PE");
    } else {
      if (chain.size() < longest_text) {
        chain += concat("PE ", pe, ", which in ", wait.call.text.data(), " on ",
                        wait.group_name.data(), " waits for ");
        if (chain.size() >= longest_text) chain += "more PEs, of which the last waits for ";
      }
      last = wait;
    }
    pe = wait.awaited;
  }
}

}  // namespace

Async<> diagnose(const GroupResources& resources, const Symptoms& symptoms) {
  const GroupWait& own = symptoms.wait;
  for (Clock::duration pause = 500ms;; pause = std::min<Clock::duration>(pause * 5 / 4, 4s)) {
    const Clock::time_point due = Clock::now() + pause;
    Until is_due([&symptoms, due] { return symptoms.has_refused || Clock::now() >= due; });
    co_await Async<>(&is_due);
    const bool had_refused = symptoms.has_refused;
    const Mismatch mismatch =
        co_await find_mismatch(resources.groups, own.awaited, own.group, own.call.number);
    if (mismatch.ours.number != 0) {
      fail("on ", own.group_name.data(), ", ",
           explain(mismatch, resources.host_map.pe(), own.awaited));
    }
    if (had_refused) {
      fail("on ", own.group_name.data(), ", PE ", resources.host_map.pe(), " calls ",
           own.call.text.data(), " but PE ", own.awaited, " calls another collective; ",
           same_call_cure);
    }
    co_await find_deadlock(resources, own);
  }
}

void report_stray_message(const GroupResources& resources) {
  std::optional<Channels::Stray> found;
  wait_until(
      resources.progress, [&] { return (found = resources.channels.find_stray()).has_value(); },
      [] { return std::string("the report of collectives that differ between PEs"); });
  const Channels::Stray stray = found.value_or(Channels::Stray{});
  const GroupId group{stray.group};
  const Mismatch mismatch = wait_for(
      resources.progress, find_mismatch(resources.groups, stray.pe, group, stray.signature));
  const std::string where = concat("on ", resources.groups.name(group), ", ");
  if (mismatch.ours.number != 0) fail(where, explain(mismatch, resources.host_map.pe(), stray.pe));
  Query query = resources.groups.ask_record(stray.pe, group, stray.signature);
  CallRecord theirs;
  wait_for(resources.progress, await_reply(query, theirs));
  fail(where, "PE ", stray.pe, " has called ",
       theirs.number != 0 ? theirs.text.data() : "a collective",
       " and this PE has not; every member must make each collective call");
}

}  // namespace transom
