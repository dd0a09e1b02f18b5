// The protocol on one connection: it sends our requests and matches their replies, and it executes
// the peer's. Whatever arrives is dealt with at once, so two PEs that serve each other cannot
// deadlock. Unless a context has the stream to itself, the caller holds the engine's lock, except
// where it says otherwise.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "base/ring.h"
#include "memory/segment.h"
#include "protocol/batch.h"
#include "protocol/frame_reader.h"
#include "protocol/send_buffer.h"

namespace transom {

class GpuStaging;

class MessageStream final : public Receiver, FrameSink {
 public:
  // What a stream leaves to others. Any but lost() may throw, which loses the stream.
  class Owner {
   public:
    virtual void take_control(std::span<const std::byte> message) = 0;
    virtual void take_rendezvous(const Header& header, std::span<const std::byte> payload) = 0;
    virtual void take_notice(FragmentId id) = 0;
    virtual void expect_traffic() = 0;
    virtual GpuStaging& gpu_staging() = 0;  // once the GPU heap has a size
    virtual void lost(const std::string& cause, Fault fault) noexcept = 0;

   protected:
    ~Owner() = default;
  };

  // Requests are numbered from 1.
  using Ticket = uint64_t;

  // Where one sender's requests lie among those of all. The sender may read it without the lock.
  struct Sender {
    Ticket first = 0;  // since all of its own were last answered
    Ticket last = 0;
    Ticket first_to_gpu = 0;  // the same two, among those for GPU memory
    Ticket last_to_gpu = 0;
    Ticket last_asked = 0;     // that will get a reply
    Ticket last_result = 0;    // whose reply fills a buffer
    uint64_t last_source = 0;  // that is sent from where it lies, as a position in the stream
    size_t refusals_seen = 0;
    Status refusal = Status::ok;
  };

  // `credits` bounds the requests that await a reply, and is the same at both ends.
  MessageStream(Worker& worker, ConnectionOptions options, Owner& owner,
                const SymmetricMemory& memory, unsigned credits);

  // It needs no lock.
  Connection& connection() const { return *connection_; }

  // Sends the batch and empties it. Returns false if there is no room for it.
  bool submit(Batch& batch, Sender& sender);

  // Sends a small frame that is not a request.
  void send(Header header, std::span<const std::byte> payload = {}) noexcept;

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
  uint64_t end() const { return send_buffer_.end(); }
  // Grows whenever anything arrives.
  uint64_t heard() const { return heard_; }

  void receive(std::span<const std::byte> bytes) override;
  std::span<std::byte> landing() override { return reader_.landing(); }
  void landed(size_t size) override;
  void noticed(uint32_t notice) override;
  void writable() override;
  void closed(const std::string& cause, Fault fault) override { owner_.lost(cause, fault); }

 private:
  // Most puts get no reply of their own, so the peer refused one of the requests in this range.
  struct Refusal {
    Ticket first;
    Ticket last;
    Status status;
  };

  template <class Work>
  void guarded(Work&& work) noexcept;
  bool has_room_for(const Batch& batch) const;
  void send_buffered() noexcept;
  void match_refusals(Sender& sender) const;
  std::byte* destination(const Header& header) override;
  void spill(std::span<const std::byte> bytes) override;
  void settle_gpu();
  std::span<const std::byte> read_gpu(std::span<const std::byte> from);
  bool take(const Header& header, std::span<const std::byte> payload) override;
  void take_reply(const Header& header);
  void serve(const Header& header, std::span<const std::byte> payload);
  std::span<const std::byte> serve_get(const Header& header, uint64_t size, std::byte* scratch);
  std::span<const std::byte> serve_atomic(const Header& header, const AtomicBody& body,
                                          std::byte* scratch);
  std::byte* resolve(const Header& header, uint64_t size, bool write);
  void append(Header header, std::span<const std::byte> payload, size_t limit);

  Owner& owner_;
  const SymmetricMemory& memory_;
  unsigned credits_;
  FrameReader reader_{*this};
  SendBuffer send_buffer_;
  bool closed_ = false;
  bool blocked_ = false;  // the connection will say when it takes more
  uint64_t heard_ = 0;

  // As the origin.
  Ticket requested_ = 0;
  Ring<Batch::Reply> awaited_;
  size_t awaited_from_gpu_ = 0;
  std::atomic<Ticket> answered_ = 0;
  std::atomic<uint64_t> sent_ = 0;
  std::vector<Refusal> refusals_;
  std::atomic<size_t> refusal_count_ = 0;  // answered_ publishes it

  // As the target.
  Ticket served_ = 0;
  Status refusal_ = Status::ok;           // it waits here for the next reply
  std::byte* gpu_destination_ = nullptr;  // of the next bytes of a put
  // While GPU staging may hold our puts: its count of failures before the first of them.
  std::optional<uint64_t> gpu_failures_;
  size_t room_for_gpu_gets_ = 0;

  std::unique_ptr<Connection> connection_;
};

}  // namespace transom
