// The connection that carries messages and rendezvous to one peer: a queue pair on each rail.
//
// Messages travel on the first rail, and each needs a credit, which stands for a receive that the
// peer has posted. So the NIC never refuses one, however many PEs send to that peer. Credits come
// back in the immediate data of the peer's own messages, or else in a message with nothing else.
// One further receive is kept for that. It is enough, since the next such message is due only
// after some of its credits have been used.
#pragma once

#include <optional>

#include "base/ring.h"
#include "transport/verbs/message_worker.h"

namespace transom::verbs {

class MessageConnection final : public Connection {
 public:
  MessageConnection(MessageWorker& worker, Receiver& receiver, unsigned rails, unsigned slots);
  ~MessageConnection() override;

  void connect(const ConnectionAddress& peer, const RemotePlace& flush_words) override;
  void start() override;
  void close(Closing closing) noexcept override;
  size_t send(std::span<const iovec> parts) override;
  bool has_delivered() const override { return slots_held_ == 0; }
  bool probe(unsigned rail, Completion& completion) override;
  Posted post(const RdmaRequest& request) override;

  // Connections that were started later have higher serial numbers.
  uint64_t serial() const { return serial_; }

  // Posts `request` as soon as there is room.
  void submit(unsigned rail, const WorkRequest& request, Completion& completion) noexcept;

  // Called by the worker.
  void complete(unsigned rail, ibv_wc_status status);
  void lose(unsigned rail, ibv_wc_status status);
  void receive(unsigned rail, const ibv_wc& completion);
  void writable();

 private:
  // A job has a completion or a message slot; or neither, if it only returns credits.
  struct Job {
    WorkRequest request;
    Completion* completion = nullptr;
    std::byte* slot = nullptr;
    bool needs_credit = false;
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

  std::span<std::byte> pin_slots(unsigned wanted);
  std::span<std::byte> slot(unsigned rail, uint64_t index) const;
  int post_receive(unsigned rail, uint64_t index) noexcept;
  void take_credits(unsigned count);
  void return_credits() noexcept;
  void enqueue(RailQueue& queue, const Job& job) noexcept;
  void enqueue_first(RailQueue& queue, const Job& job) noexcept;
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
  RemotePlace flush_words_{};
  Mapping memory_;
  Owned<ibv_mr, ibv_dereg_mr> registration_;
  std::span<std::byte> receive_slots_;
  unsigned slots_ = 0;
  std::deque<RailQueue> queues_;
  unsigned credits_ = 0;
  unsigned jobs_without_credit_ = 0;
  unsigned credits_owed_ = 0;
  bool returns_credits_ = false;  // there is a job for that
  bool lacks_credits_ = false;    // send() has turned bytes down for that
  unsigned slots_held_ = 0;
  bool closed_ = false;
};

}  // namespace transom::verbs
