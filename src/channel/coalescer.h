// A root that broadcasts in a tight loop spends nearly all its time in the system call that sends.
// So in such a stream short messages wait for each other: until enough are there, any thread of the
// PE waits, or none has come for a moment. The caller holds the engine's lock.
#pragma once

#include <vector>

#include "progress/engine.h"
#include "protocol/message_stream.h"

namespace transom {

class Coalescer final : Task, Immovable {
 public:
  explicit Coalescer(ProgressEngine& engine) : engine_(engine) {}
  ~Coalescer() { engine_.cancel(*this); }

  // Sends what has been added to `stream`: now, or if it `may_wait` perhaps later.
  void send(MessageStream& stream, bool may_wait);

 private:
  Status advance() override;
  std::string describe() const override { return "more messages to send"; }

  ProgressEngine& engine_;
  // How long the stream would have taken so far, with a send for each message.
  Clock::duration stream_time_{};
  Clock::duration send_time_{};
  Clock::time_point last_send_;
  std::vector<MessageStream*> held_;  // it is scheduled while there are any
};

}  // namespace transom
