// The protocol on one channel: it sends our requests and matches their replies, and it executes the
// peer's. Whatever arrives is dealt with at once, so two PEs that serve each other cannot deadlock.
// The caller holds the engine's lock, except where it says otherwise.
#pragma once

#include <atomic>
#include <optional>

#include "base/ring.h"
#include "protocol/frame_reader.h"
#include "protocol/gpu_port.h"
#include "protocol/outbox.h"

namespace transom {

class Link final : public Receiver, FrameSink {
 public:
  // What a link leaves to others. Any but lost() may throw, which loses the link.
  class Owner {
   public:
    virtual void answer_call(std::span<const std::byte> call, std::span<std::byte> result) = 0;
    virtual void take_rendezvous(const Header& header, std::span<const std::byte> payload) = 0;
    // A note, a farewell, a dismissal or a goodbye.
    virtual void take_word(Kind kind, std::span<const std::byte> payload) = 0;
    virtual void expect_traffic() = 0;
    virtual void take_notice(FragmentId id) = 0;
    virtual GpuPort& gpu_port() = 0;  // once the GPU heap has a size
    virtual void lost(const std::string& cause) noexcept = 0;

   protected:
    ~Owner() = default;
  };

  // Requests are numbered from 1.
  using Ticket = uint64_t;

  // `credits` bounds the requests that await a reply, and is the same at both ends.
  Link(Channel& channel, Owner& owner, const SymmetricMemory& memory, unsigned credits);

  // Whether another request may be made now.
  bool has_room() const;

  // A large payload must stay as it is until sent() reaches the end() that follows. If the header
  // wants a reply, its payload goes to `result`. Nothing leaves before flush().
  Ticket request(Header header, std::span<const std::byte> payload, std::span<std::byte> result);

  // A small frame that is not a request.
  void tell(Header header, std::span<const std::byte> payload = {});

  void flush() noexcept;

  // After this the link touches no buffer.
  void cut() noexcept;

  // The last request that a reply will tell of.
  Ticket last_asked() const { return last_asked_; }
  uint64_t end() const { return outbox_.end(); }
  uint64_t unsent() const { return outbox_.end() - outbox_.sent(); }
  // Grows whenever anything arrives.
  uint64_t heard() const { return heard_; }

  // Most puts get no reply of their own, so the peer refused one of the requests in this range.
  struct Refusal {
    Ticket first;
    Ticket last;
    Status status;
  };
  std::span<const Refusal> refusals() const { return refusals_; }

  // It needs no lock, and answered() publishes it.
  size_t refusal_count() const { return refusal_count_.load(std::memory_order_relaxed); }

  // These two need no lock. Acquire: pairs with take_reply() and flush(), which free buffers.
  Ticket answered() const { return answered_.load(std::memory_order_acquire); }
  uint64_t sent() const { return sent_.load(std::memory_order_acquire); }

  // Up to this size a payload is copied, so its source is free at once.
  static constexpr size_t copy_limit = 8 * KiB;

  void receive(std::span<const std::byte> bytes) override;
  std::span<std::byte> landing() override { return reader_.landing(); }
  void landed(size_t size) override;
  void noticed(uint32_t notice) override;
  void writable() override;
  void closed(const std::string& cause) override { owner_.lost(cause); }

 private:
  struct Awaited {
    Ticket ticket;
    std::span<std::byte> result;
    bool from_gpu;
  };

  template <class Work>
  void guarded(Work&& work) noexcept;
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

  Channel& channel_;
  Owner& owner_;
  const SymmetricMemory& memory_;
  unsigned credits_;
  FrameReader reader_{*this};
  Outbox outbox_;
  bool cut_ = false;
  bool blocked_ = false;  // the channel will say when it takes more
  uint64_t heard_ = 0;

  Ticket requested_ = 0;
  Ticket last_asked_ = 0;
  Ring<Awaited> awaited_;
  size_t awaited_from_gpu_ = 0;
  std::atomic<Ticket> answered_ = 0;
  std::atomic<uint64_t> sent_ = 0;
  std::vector<Refusal> refusals_;
  std::atomic<size_t> refusal_count_ = 0;

  Ticket served_ = 0;
  // Most puts get no reply of their own, so a refusal waits here for the next one.
  Status refusal_ = Status::ok;

  std::byte* gpu_destination_ = nullptr;  // of the next bytes of a put
  // While the port may hold our puts: its count of failures before the first of them.
  std::optional<uint64_t> gpu_failures_;
  size_t room_for_gpu_gets_ = 0;
};

}  // namespace transom
