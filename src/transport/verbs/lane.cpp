#include "transport/verbs/lane.h"

#include "transport/verbs/circuit.h"

namespace transom::verbs {

Circuit& VerbsLane::circuit(int pe, unsigned rails, const Health& health,
                            const Exchange& exchange) {
  std::unique_ptr<Circuit>& circuit = circuits_[pe];
  if (!circuit) circuit = std::make_unique<VerbsCircuit>(commons_, rails, health, exchange);
  return *circuit;
}

}  // namespace transom::verbs
