#include "core/stall.h"

#include <algorithm>
#include <bit>

#include "route/node.h"

namespace transom {

// Longer than any message is under way.
constexpr std::chrono::seconds between_looks{1};

Stall::Stall(Node& node, Address sign, int awaited)
    : node_(node),
      place_(sign),
      sign_(load_unaligned<Sign>(node.memory().mapped(sign, node.pe()))) {
  sign_.awaited = static_cast<uint32_t>(awaited) + 1;
  ++sign_.wait;
}

Stall::~Stall() {
  sign_.awaited = 0;
  show();
}

void Stall::show() { store_bytes(node_.memory().mapped(place_, node_.pe()), &sign_, sizeof sign_); }

// The circle counts once each of its PEs is seen to have run, and to be in the same wait as before.
// One that is stopped would still show a wait whose end has long arrived.
std::vector<int> Stall::find_deadlock(Clock::duration waited) {
  sign_.beat = static_cast<uint16_t>(waited * 4 / between_looks);
  show();
  if (waited < next_look_) return {};
  next_look_ = waited + between_looks;
  const std::vector<Waiter> before = std::exchange(circle_, follow());
  const auto still_waits = [](const Waiter& then, const Waiter& now) {
    return then.pe == now.pe && then.sign.wait == now.sign.wait &&
           static_cast<uint16_t>(now.sign.beat - then.sign.beat) >= 2;
  };
  std::vector<int> pes;
  if (!std::ranges::equal(before, circle_, still_waits)) return pes;
  for (const Waiter& waiter : circle_) pes.push_back(waiter.pe);
  return pes;
}

std::vector<Stall::Waiter> Stall::follow() {
  std::vector<Waiter> chain{{node_.pe(), sign_}};
  while (chain.back().sign.awaited != 0) {
    const int pe = static_cast<int>(chain.back().sign.awaited) - 1;
    if (pe == node_.pe()) return chain;
    if (pe >= node_.pes() || std::ranges::count(chain, pe, &Waiter::pe) != 0) break;
    chain.push_back({pe, std::bit_cast<Sign>(node_.survey(place_, {&pe, 1}).front().value_or(0))});
  }
  return {};
}

}  // namespace transom
