// The service connection to one peer: a queue pair on each rail.
#pragma once

#include <optional>

#include "base/ring.h"
#include "transport/verbs/switchboard.h"

namespace transom::verbs {

class VerbsConduit final : public Conduit {
 public:
  VerbsConduit(Switchboard& switchboard, unsigned rails);
  ~VerbsConduit() override;

  size_t send(std::span<const iovec> parts) override;
  void cut() noexcept override;
  void abort() noexcept override;

  Endpoints endpoints() const override;
  void connect(const Endpoints& peer) override;
  unsigned rails() const override { return lines_.size(); }
  size_t max_transfer() const override { return max_transfer_; }
  void read(std::span<std::byte> to, const Region& region, const LentPlace& from,
            Step& step) noexcept override;
  void write(const LentPlace& to, std::span<const std::byte> from, const Region& region,
             uint32_t notice, Step& step) noexcept override;

  // A conduit that was opened later has a higher one.
  uint64_t serial() const { return serial_; }

  // Posts `request` as soon as there is room.
  void submit(unsigned rail, const WorkRequest& request, Step& step) noexcept;

  // From the switchboard.
  void complete(unsigned rail, ibv_wc_status status);
  void lose(unsigned rail, ibv_wc_status status);
  void deliver(std::span<const std::byte> bytes);
  void notice(uint32_t notice);
  void writable();

 private:
  // Has either a step or a slot.
  struct Job {
    WorkRequest request;
    Step* step = nullptr;
    std::byte* slot = nullptr;
  };

  // A job's request is signalled, and they complete in order: the first `posted` jobs are the
  // NIC's.
  struct Line {
    std::optional<QueuePair> pair;
    uint32_t number;
    size_t depth;  // in jobs
    Ring<Job> jobs;
    size_t posted = 0;
    bool in_parts = false;  // of the last of those it has only a part, which the rest must follow
  };

  void enqueue(Line& line, const Job& job) noexcept;
  void post_waiting(Line& line) noexcept;
  int post(Line& line, WorkRequest request, uint64_t id) noexcept;
  int post_part(Line& line, WorkRequest& write) noexcept;
  void finish(const Job& job, bool failed) noexcept;
  void drop(Line& line, bool halt) noexcept;
  void close(const std::string& cause) noexcept;

  Switchboard& switchboard_;
  Counters& counters_;
  uint64_t serial_ = switchboard_.next_serial();
  std::deque<Line> lines_;
  size_t max_transfer_ = SIZE_MAX;
  unsigned slots_held_ = 0;
  bool connected_ = false;
  bool cut_ = false;
};

}  // namespace transom::verbs
