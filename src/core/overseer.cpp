#include "core/overseer.h"

#include <algorithm>

#include "route/context.h"
#include "route/node.h"

namespace transom {

using namespace std::chrono_literals;

Overseer::Overseer(Node& node, Context& context, const Members& members, const char* name,
                   std::optional<Address> sign)
    : node_(node),
      context_(context),
      survival_(node.survival()),
      members_(members),
      name_(name),
      sign_(sign) {}

std::vector<int> Overseer::ascending_pes() const {
  std::vector<int> pes = members_.world_pes();
  std::ranges::sort(pes);
  return pes;
}

std::string Overseer::name() const {
  return name_ != nullptr ? name_ : concat("the team of ", Pes{ascending_pes()});
}

std::optional<int> Overseer::failed_member() const {
  for (const int pe : survival_.failed_pes()) {
    if (members_.rank_of(pe) >= 0) return pe;
  }
  return std::nullopt;
}

void Overseer::check_each_member() const {
  if (const std::optional<int> pe = failed_member()) survival_.check(*pe);
}

void Overseer::review(std::optional<Stall>& stall, int pe, Clock::duration waited) const {
  check_members();
  // News of a death in the last barrier may find no way past the PEs that have left.
  if (waited > 2s && survival_.active() && survival_.released()) {
    fail(node_.directory().name_of(pe), " does not answer, and other PEs have finalized");
  }
  if (!sign_ || waited < 500ms) return;
  if (!stall) {
    context_.quiet();  // what `pe` waits for may be queued behind seconds of data
    stall.emplace(node_, *sign_, pe);
  }
  const std::vector<int> circle = stall->find_deadlock(waited);
  if (circle.empty()) return;
  std::string chain;
  for (const int other : std::span(circle).subspan(1))
    chain += concat("PE ", other, ", which waits for ");
  fail("deadlock: on ", name(), " this PE waits for ", chain,
       "this PE in a collective of another team; call collectives in the same order on every PE");
}

std::string Overseer::describe_wait(Address arrivals, int pe) const {
  const std::vector<int> pes = ascending_pes();
  const std::vector<std::optional<uint64_t>> rounds = node_.survey(arrivals, pes);
  const std::optional<uint64_t> ours = rounds[std::ranges::find(pes, node_.pe()) - pes.begin()];
  std::vector<int> absent;
  std::vector<int> silent;
  for (size_t i = 0; i < pes.size(); ++i) {
    if (!rounds[i]) {
      silent.push_back(pes[i]);
    } else if (rounds[i] < ours) {
      absent.push_back(pes[i]);
    }
  }
  std::string text = name() + ": ";
  if (!absent.empty())
    text += concat(Pes{absent}, absent.size() == 1 ? " has" : " have", " not arrived");
  if (!absent.empty() && !silent.empty()) text += "; ";
  if (!silent.empty())
    text += concat(Pes{silent}, silent.size() == 1 ? " does" : " do", " not answer");
  if (absent.empty() && silent.empty()) {
    text +=
        concat("all have arrived, and ", node_.directory().name_of(pe), " has yet to do its part");
  }
  return text;
}

}  // namespace transom
