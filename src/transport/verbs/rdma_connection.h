// Turns one context's puts, gets and atomics to one peer into work requests.
#pragma once

#include <deque>
#include <optional>

#include "transport/verbs/rdma_worker.h"

namespace transom::verbs {

// Below this a second rail adds more latency than bandwidth.
inline constexpr size_t smallest_stripe = 32 * KiB;

class RdmaConnection final : public Connection, Receiver {
 public:
  RdmaConnection(RdmaWorker& worker, Receiver& receiver, const ConnectionOptions& options);

  void connect(const ConnectionAddress& peer, const RemotePlace& flush_words) override;
  void start() override;
  void stop() override;
  void close(Closing closing) noexcept override;
  Posted post(const RdmaRequest& request) override;
  bool flush(CompletionLevel level, Completion& completion) override;

 private:
  using Ticket = SendQueue::Ticket;

  struct RailQueue {
    RailQueue(RdmaConnection& connection, unsigned rail, unsigned longest);

    SendQueue queue;
    unsigned rail;
    Quirks quirks = queue.pair().quirks();
    Ticket last_buffer = 0;  // the last request that uses a buffer of the caller's
    Ticket last_fetch = 0;   // the last READ or atomic, which later requests could overtake
    Ticket last_atomic = 0;
    Ticket write_before_fetch = 0;  // the last write before that one
    bool fenced = false;            // the next request must wait for the fetches
    // The completion of a WRITE or an atomic does not say that memory has it. A flush behind it
    // does, but only for its own kind of memory: the host's and the GPU's lie on different paths.
    bool unflushed = false;
    bool unflushed_on_gpu = false;

    // Any request that is not known to be a fetch counts as a write.
    Ticket last_write() const {
      return queue.last() == last_fetch ? write_before_fetch : queue.last();
    }
  };

  // The part of a transfer that is being posted: as much as has one kind of local memory.
  struct Part {
    size_t left;
    std::shared_ptr<const MemoryRegion> region;  // null: it goes through the bounce ring
    size_t rails;
    size_t stripe;
    size_t requests = 0;
  };

  // Verbs has only add and compare-swap, so the other atomics are a loop of compare-swaps.
  struct SwapLoop {
    uint64_t guess = 0;  // the first one serves as the first read
    uint64_t seen = 0;
    std::optional<Ticket> attempt{};
  };

  void closed(const std::string& cause, Fault fault) override;
  WorkRequest read_of_a_byte(const RailQueue& rail, const RemotePlace& place) const;
  Ticket post(RailQueue& rail, WorkRequest& request, bool signal);
  bool post_inline(const void* from, size_t size, const RemotePlace& to) noexcept;
  bool flush_host(RailQueue& rail, bool signal);
  bool flush_gpu(RailQueue& rail, bool signal);
  bool apply_fence(const RdmaRequest& next);
  Posted post_transfer(const RdmaRequest& request);
  std::optional<std::shared_ptr<const MemoryRegion>> pin(std::span<std::byte> buffer, bool written);
  std::optional<Part> plan_part(const RdmaRequest& request);
  size_t post_in_place(const RdmaRequest& request, size_t done);
  size_t post_bounced(const RdmaRequest& request, size_t done);
  bool post_atomic(const RdmaRequest& request);
  bool post_nic_atomic(ibv_wr_opcode opcode, const RemotePlace& word, uint64_t compare_or_add,
                       uint64_t swap, void* old, bool signal);
  bool advance_swap_loop(const RdmaRequest& request);

  RdmaWorker& worker_;
  Receiver& receiver_;
  std::deque<RailQueue> rails_;
  RailQueue* first_ = nullptr;
  RemotePlace flush_words_;
  RemotePlace on_gpu_;
  bool to_gpu_ = false;  // of the request that is being posted
  size_t max_message_ = SIZE_MAX;
  size_t max_inline_ = 0;
  std::optional<Part> part_;
  SwapLoop swap_loop_;
  // The result of the pinning that is under way. That shares it, so a close need not wait.
  std::shared_ptr<std::shared_ptr<const MemoryRegion>> pinned_;
  DriverCall pinning_;
};

}  // namespace transom::verbs
