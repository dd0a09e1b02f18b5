// The connection that carries messages and rendezvous to one peer: a queue pair on each rail.
#pragma once

#include <optional>

#include "base/ring.h"
#include "transport/verbs/message_worker.h"

namespace transom::verbs {

class MessageConnection final : public Connection {
 public:
  MessageConnection(MessageWorker& worker, Receiver& receiver, unsigned rails);
  ~MessageConnection() override;

  void connect(const ConnectionAddress& peer, const RemotePlace& flush_words) override;
  void start() override;
  void close(Closing closing) noexcept override;
  size_t send(std::span<const iovec> parts) override;
  Posted post(const RdmaRequest& request) override;

  // Connections that were started later have higher serial numbers.
  uint64_t serial() const { return serial_; }

  // Posts `request` as soon as there is room.
  void submit(unsigned rail, const WorkRequest& request, Completion& completion) noexcept;

  // Called by the worker.
  void complete(unsigned rail, ibv_wc_status status);
  void lose(unsigned rail, ibv_wc_status status);
  void deliver(std::span<const std::byte> bytes);
  void notice(uint32_t notice);
  void writable();

 private:
  // A job has either a completion or a message slot.
  struct Job {
    WorkRequest request;
    Completion* completion = nullptr;
    std::byte* slot = nullptr;
  };

  // One rail's queue pair. Each job is signalled and they complete in order, so the NIC holds the
  // first `posted` jobs.
  struct RailQueue {
    std::optional<QueuePair> pair;
    uint32_t number;
    size_t depth;  // in jobs
    Ring<Job> jobs;
    size_t posted = 0;
    bool in_parts = false;  // the last posted job is only partly posted
  };

  void enqueue(RailQueue& queue, const Job& job) noexcept;
  void post_waiting(RailQueue& queue) noexcept;
  int post(RailQueue& queue, WorkRequest request, uint64_t id) noexcept;
  int post_part(RailQueue& queue, WorkRequest& write) noexcept;
  void finish(const Job& job, bool failed) noexcept;
  void drop(RailQueue& queue, bool halt) noexcept;
  void fail_connection(const std::string& cause, Fault fault) noexcept;

  MessageWorker& worker_;
  Receiver& receiver_;
  Counters& counters_;
  uint64_t serial_ = 0;
  std::deque<RailQueue> queues_;
  unsigned slots_held_ = 0;
  bool closed_ = false;
};

}  // namespace transom::verbs
