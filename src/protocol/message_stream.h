// The protocol on one connection: it sends our requests and matches their replies, and it executes
// the peer's. Whatever arrives is dealt with at once, so two PEs that serve each other cannot
// deadlock. Unless a context has the stream to itself, the caller holds the engine's lock, except
// where it says otherwise.
#pragma once

#include <atomic>
#include <vector>

#include "protocol/awaited_replies.h"
#include "protocol/held_batches.h"
#include "protocol/inbox.h"

namespace transom {

class MessageStream final : public Receiver, FrameSink {
 public:
  // What a stream leaves to others. Any but lost() may throw, which loses the stream.
  class Owner {
   public:
    virtual GpuStaging* gpu_staging() = 0;  // null unless the GPU heap is open
    virtual void take_control(std::span<const std::byte> message) = 0;
    virtual void take_rendezvous(const Header& header, std::span<const std::byte> payload) = 0;
    virtual void take_tunnelled(const Header& header, std::span<const std::byte> payload) = 0;
    virtual void take_notice(FragmentId id) = 0;
    virtual std::shared_ptr<Inbox> inbox(uint64_t group) = 0;
    virtual void expect_traffic() = 0;
    virtual void lost(const std::string& cause, Fault fault) noexcept = 0;

   protected:
    ~Owner() = default;
  };

  // Batches are numbered from 1.
  using Ticket = uint64_t;

  // Where one sender's batches lie among those of all. The sender may read it without the lock.
  struct Sender {
    Ticket first = 0;  // since all of its own were last answered
    Ticket last = 0;
    Ticket first_to_gpu = 0;  // the same two, among those for GPU memory
    Ticket last_to_gpu = 0;
    Ticket last_asked = 0;     // that will get a reply
    Ticket last_result = 0;    // that has results
    uint64_t last_source = 0;  // that is sent from where it lies, as a position in the stream
    size_t refusals_seen = 0;
    Status refusal = Status::ok;
  };

  // `pe` is the peer.
  MessageStream(Worker& worker, ConnectionOptions options, Owner& owner,
                const StreamResources& resources, int pe);

  // It needs no lock.
  Connection& connection() const { return *connection_; }

  // Returns false if there is no room for it.
  bool submit(const Batch::Part& batch, Sender& sender);

  bool has_room() const;

  // Sends a frame that is not a request. A long one needs room.
  void send(Header header, std::span<const std::byte> payload = {}) noexcept;

  // For the messages of collectives, which leave at the next send_buffered(). These return false if
  // there is no room. Longer fragments than copied_fragment stay in use until they are sent().
  static constexpr size_t copied_fragment = 16 * KiB;
  bool add_fragment(uint64_t group, uint64_t signature, std::span<const std::byte> bytes);
  bool add_ready(uint64_t group);
  void send_buffered() noexcept;

  // After this the stream touches no buffer.
  void close() noexcept;

  // Why the peer refused one of the sender's requests, if it did since the last call.
  Status take_refusal(Sender& sender) const;

  // These three need no lock. Acquire: pairs with take_reply() and send_buffered(), which free
  // buffers.
  Ticket answered() const { return answered_.load(std::memory_order_acquire); }
  uint64_t sent() const { return sent_.load(std::memory_order_acquire); }
  bool may_have_refused(const Sender& sender) const {
    return sender.refusal != Status::ok ||
           refusal_count_.load(std::memory_order_relaxed) != sender.refusals_seen;
  }

  // Whether bytes are still to be sent, or results of that sender's to be received.
  bool has_work_of(const Sender& sender) const {
    return !closed_ && (!send_buffer_.empty() || answered() < sender.last_result);
  }
  // Whether the copier has work of its, so that it must not end.
  bool is_holding() const { return held_.is_holding(); }
  bool is_closed() const { return closed_; }
  uint64_t end() const { return send_buffer_.end(); }
  // Grows whenever anything arrives.
  uint64_t heard() const { return heard_; }

  void receive(std::span<const std::byte> bytes) override;
  std::span<std::byte> landing() override { return inbox_ ? inbox_->landing() : reader_.landing(); }
  void landed(size_t size) override;
  void noticed(uint32_t notice) override;
  void writable() override;
  void closed(const std::string& cause, Fault fault) override { owner_.lost(cause, fault); }

 private:
  // Most batches get no reply of their own, so the peer refused a request of one in this range.
  struct Refusal {
    Ticket first;
    Ticket last;
    Status status;
  };

  template <class Work>
  void guarded(Work&& work) noexcept;
  void match_refusals(Sender& sender) const;
  size_t take_words(std::span<const std::byte> bytes) override;
  bool take(const Header& header, std::span<const std::byte> payload) override;
  std::byte* destination(const Header& header) override;
  void spill(const Header& header, std::span<const std::byte> bytes) override;
  bool finish(const Header& header) override;
  bool holds(const Header& request);
  Inbox& inbox() const;
  void take_reply(const Header& header);
  void check_backlog() const;

  Owner& owner_;
  unsigned credits_;
  FrameReader reader_{*this};
  SendBuffer send_buffer_;
  Executor executor_;
  HeldBatches held_;
  bool has_served_ = false;
  bool closed_ = false;
  bool blocked_ = false;  // the connection will say when it takes more
  uint64_t heard_ = 0;
  std::shared_ptr<Inbox> inbox_;      // from a group frame to the end of its fragment
  std::vector<std::byte> tunnelled_;  // the payload that is arriving

  Ticket requested_ = 0;
  Ticket last_to_gpu_ = 0;
  AwaitedReplies awaited_;
  bool lands_results_ = false;  // the reader stores those of the current frame
  std::atomic<Ticket> answered_ = 0;
  std::atomic<uint64_t> sent_ = 0;
  std::vector<Refusal> refusals_;
  std::atomic<size_t> refusal_count_ = 0;  // answered_ publishes it

  std::unique_ptr<Connection> connection_;
};

}  // namespace transom
