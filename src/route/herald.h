// What is said once for a whole job: notices, the cause of its failure, and shmem_global_exit.
// PE 0 grants the word on each matter to the first PE that asks.
#pragma once

#include <array>

#include "route/connector.h"

namespace transom {

// Any thread may use it.
class Herald : Immovable {
 public:
  Herald(const Directory& directory, Engine& engine, Connector& connector,
         std::function<void()> on_exit);

  void notify(Purpose matter, const std::string& text);
  [[noreturn]] void end_job(const std::string& cause) noexcept;
  void announce_exit();

  // Under the engine's lock.
  void receive(Visitor visitor);

 private:
  // Nothing if PE 0 does not answer.
  std::optional<Verdict> ask_for_word(Purpose matter) noexcept;
  bool first_on(Purpose matter);

  const Directory& directory_;
  Engine& engine_;
  Connector& connector_;
  std::function<void()> on_exit_;
  // On PE 0, whether any PE has had the word; elsewhere, whether this one has asked.
  std::array<std::atomic<bool>, purpose_count> raised_{};
  std::atomic<bool> ending_ = false;
};

}  // namespace transom
