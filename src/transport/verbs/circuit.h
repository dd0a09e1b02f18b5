// Turns puts, gets and atomics to one peer into work requests.
#pragma once

#include "transport/verbs/lane.h"

namespace transom::verbs {

class VerbsCircuit final : public Circuit {
 public:
  VerbsCircuit(LaneCommons& lane, unsigned rails, const Health& peer,
               const Lane::Exchange& exchange);

  void write(const RemotePlace& to, const std::byte* from, size_t size, Mode mode) override;
  void write_inline(const void* from, size_t size, uint64_t offset,
                    Shortcut& shortcut) noexcept override;
  size_t inline_limit() const override { return first_->fenced ? 0 : max_inline_; }
  void read(std::byte* to, const RemotePlace& from, size_t size, Mode mode) override;
  void atomic(const RemotePlace& word, const Atomic& atomic, void* old, Mode mode) override;
  void flush_by_reading(const RemotePlace& place) override;
  void fence() override;
  void start_drain(Completion completion) override;
  void await_drain(Completion completion) override;

 private:
  using Ticket = SendQueue::Ticket;

  // The circuit on one rail.
  struct Track {
    Track(VerbsCircuit& circuit, unsigned rail, const Health& peer);

    SendQueue queue;
    unsigned rail;
    bool soft_roce;
    Ticket last_buffer = 0;         // the last request that uses a buffer of the caller's
    Ticket last_fetch = 0;          // the last READ or atomic, which later requests could overtake
    Ticket write_before_fetch = 0;  // the last write before that one; kept on Soft-RoCE alone
    bool fenced = false;            // the next request must wait for the fetches
    // A WRITE's completion does not say that memory has it; a READ behind it does.
    const RemotePlace* unflushed = nullptr;  // what to read

    // Or a later request: whatever post() did not see as a fetch counts.
    Ticket last_write() const {
      return queue.last() == last_fetch ? write_before_fetch : queue.last();
    }
    size_t next_size(ibv_wr_opcode opcode, size_t left) {
      return opcode == IBV_WR_RDMA_WRITE ? queue.pair().next_write(left) : left;
    }
    bool idle() const { return unflushed == nullptr && queue.reached(queue.last()); }
  };

  struct Transfer {
    ibv_wr_opcode opcode;
    std::byte* local;
    RemotePlace remote;
    size_t size;
    Mode mode;
  };

  WorkRequest read_of_a_byte(const Track& track, const RemotePlace& place) const;
  Ticket post(Track& track, WorkRequest& request, bool signal);
  [[gnu::noinline]] void write_with_upkeep(const void* from, size_t size, uint64_t offset,
                                           Shortcut& shortcut) noexcept;
  void transfer(Transfer transfer);
  std::shared_ptr<const Region> register_once(const Transfer& part) const;
  void move_in_place(const Transfer& part, const std::shared_ptr<const Region>& region);
  void bounce(const Transfer& part);
  void post_atomic(ibv_wr_opcode opcode, const RemotePlace& word, uint64_t compare_or_add,
                   uint64_t swap, void* old, Mode mode);
  uint64_t update_by_swapping(const RemotePlace& word, const Atomic& atomic);
  void drain(Completion completion);
  void fail_tracks(const std::string& cause);

  LaneCommons& lane_;
  std::deque<Track> tracks_;
  Track* first_ = nullptr;
  RemotePlace lasting_;
  RemotePlace on_gpu_;
  size_t max_inline_ = 0;
  size_t max_message_ = SIZE_MAX;
  // A fence stands behind work on the first rail, which the other rails would not wait for.
  bool stripes_must_wait_ = false;
  Health health_;
};

}  // namespace transom::verbs
