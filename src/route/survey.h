// Reads a word on other PEs for a thread that is in the middle of a wait. Unlike a get it uses no
// context, and it does not hang on a PE that is stopped.
#pragma once

#include "route/connector.h"

namespace transom {

class Survey : Immovable {
 public:
  Survey(Engine& engine, Connector& connector, const SymmetricMemory& memory)
      : engine_(engine), connector_(connector), memory_(memory) {}

  // Any thread may ask, without the engine's lock. Nothing for a PE that does not answer in time.
  std::vector<std::optional<uint64_t>> read(Address word, std::span<const int> pes);

  // Under it.
  void take(Peer& peer, const Note& note);

 private:
  Engine& engine_;
  Connector& connector_;
  const SymmetricMemory& memory_;

  std::mutex mutex_;  // one survey at a time
  // Under the engine's lock.
  uint32_t serial_ = 0;
  std::map<int, uint64_t> answers_;
};

}  // namespace transom
