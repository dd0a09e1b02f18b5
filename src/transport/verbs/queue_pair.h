// Owners of completion queues and reliable connections.
#pragma once

#include "transport/verbs/rail.h"

namespace transom::verbs {

struct QueuePairAddress {
  std::array<uint8_t, 16> gid;
  uint32_t queue_pair;
  uint32_t first_packet;
  uint32_t max_message;
  uint32_t receives;
  uint16_t lid;
  uint8_t mtu;
  uint8_t max_reads;
  uint16_t partition;
  uint8_t has_atomics;
  uint8_t orders_writes;
};

// A ConnectionAddress holds one QueuePairAddress for each rail.
inline QueuePairAddress address_on_rail(const ConnectionAddress& address, unsigned rail) {
  static_assert(max_rails * sizeof(QueuePairAddress) <= sizeof address);
  return load_unaligned<QueuePairAddress>(&address[rail * sizeof(QueuePairAddress)]);
}

inline void set_address_on_rail(ConnectionAddress& address, unsigned rail,
                                const QueuePairAddress& pair) {
  std::memcpy(&address[rail * sizeof pair], &pair, sizeof pair);
}

class CompletionQueue {
 public:
  CompletionQueue(const Rail& rail, unsigned entries, ibv_comp_channel* channel = nullptr);

  ibv_cq* get() const { return queue_.get(); }

  // Calls `handle` for every available completion. Returns whether there were any.
  template <class Handler>
  bool poll(Handler&& handle) {
    std::array<ibv_wc, 16> batch;
    for (bool any = false;; any = true) {
      const int count = ibv_poll_cq(queue_.get(), batch.size(), batch.data());
      if (count < 0) fail("cannot poll a completion queue of ", rail_.port().name(), "; see dmesg");
      for (const ibv_wc& completion : std::span(batch.data(), count)) handle(completion);
      if (count < std::ssize(batch)) return any || count > 0;
    }
  }

 private:
  const Rail& rail_;
  Owned<ibv_cq, ibv_destroy_cq> queue_;
};

// How the NIC repeats a packet that is not acknowledged.
struct Retries {
  Retries(double least_interval, uint8_t count);
  static Retries of(const Settings& settings, uint8_t most);

  // Both in seconds.
  double interval() const { return 4.096e-6 * static_cast<double>(uint64_t{1} << timeout); }
  double until_failure() const { return (count + 1) * interval(); }

  uint8_t timeout = 8;  // the interval, in the form that verbs takes; at least 1 ms
  uint8_t count;
};

class QueuePair {
 public:
  static constexpr uint32_t most_inline = 220;

  // The actual depth() may be less than `depth`. It can hold so many `receives`.
  QueuePair(const Rail& rail, const CompletionQueue& completions, unsigned depth,
            unsigned receives = 0);

  const Rail& rail() const { return rail_; }
  const Quirks& quirks() const { return quirks_; }
  const Retries& retries() const { return retries_; }
  uint32_t number() const { return pair_->qp_num; }
  unsigned depth() const { return depth_; }
  size_t max_inline() const { return max_inline_; }
  size_t max_message() const { return max_message_; }

  // Of the other end, once it is connected.
  bool peer_has_atomics() const { return peer_has_atomics_; }
  bool peer_orders_writes() const { return peer_orders_writes_; }

  // The most that a SEND, or the last request of a write, may carry.
  size_t max_tail() const { return max_tail_; }

  // How many of the `left` bytes of a write its next request takes.
  size_t next_write(size_t left) const;

  QueuePairAddress address() const;
  // Before connect(), for a probe: it is to find a silent path, and need not outlive an outage.
  void give_up_soon();
  void connect(const QueuePairAddress& peer);

  // Returns 0 or an errno. The caller knows that there is room for the whole chain.
  int post(ibv_send_wr& first) noexcept {
    ibv_send_wr* refused;
    return ibv_post_send(pair_.get(), &first, &refused);
  }

  // The same. An empty `buffer` serves only a notice.
  int post_receive(uint64_t id, std::span<std::byte> buffer, LocalKey key) noexcept;

  // Moves the pair to the error state, which refuses the peer and flushes every pending request.
  bool enter_error_state() noexcept { return enter(IBV_QPS_ERR); }

  // Resets the pair at once. Pending requests never complete.
  bool halt() noexcept { return enter(IBV_QPS_RESET); }

  // Queries the device for the error state.
  bool has_failed() const;

  // Why a request failed, with the likely cure.
  std::string explain(ibv_wc_status status) const;
  Fault fault_of(ibv_wc_status status) const;
  std::string explain_refusal(int error) const;  // for an error from post()

 private:
  void create(const CompletionQueue& completions);
  bool enter(ibv_qp_state state) noexcept;
  void modify(ibv_qp_attr attributes, int mask);
  ibv_ah_attr path_to(const QueuePairAddress& peer) const;

  const Rail& rail_;
  Quirks quirks_ = rail_.quirks();
  Retries retries_ = Retries::of(rail_.settings(), quirks_.max_retries);
  unsigned depth_;
  unsigned receives_;
  size_t max_inline_ = 0;
  size_t max_message_;
  size_t max_tail_ = max_message_;
  uint32_t first_packet_;
  bool peer_has_atomics_ = false;
  bool peer_orders_writes_ = false;
  Owned<ibv_qp, ibv_destroy_qp> pair_;
};

// A send request with its one buffer.
struct WorkRequest {
  ibv_send_wr send{};
  ibv_sge buffer{};

  WorkRequest() = default;
  WorkRequest(ibv_wr_opcode opcode, const void* local, size_t size, LocalKey key)
      : buffer{reinterpret_cast<uintptr_t>(local), static_cast<uint32_t>(size),
               static_cast<uint32_t>(key)} {
    send.opcode = opcode;
  }

  WorkRequest& at(uint64_t address, RemoteKey key) {
    send.wr.rdma = {address, static_cast<uint32_t>(key)};
    return *this;
  }

  // Removes the first `size` bytes from this write, and returns them as a plain RDMA WRITE.
  WorkRequest split_off(uint32_t size) {
    WorkRequest first = *this;
    first.send.opcode = IBV_WR_RDMA_WRITE;
    first.buffer.length = size;
    buffer.addr += size;
    buffer.length -= size;
    send.wr.rdma.remote_addr += size;
    return first;
  }

  // Points `send` at `buffer`. An empty buffer is left out, as mlx5 reads length 0 as 2 GiB.
  ibv_send_wr& linked() {
    send.sg_list = &buffer;
    send.num_sge = buffer.length == 0 ? 0 : 1;
    return send;
  }
};

// ibv_dealloc_mw is static, so it cannot be a template argument of a type shared between files.
inline void free_window(ibv_mw* window) { ibv_dealloc_mw(window); }
using Window = Owned<ibv_mw, free_window>;

WorkRequest bind_request(ibv_mw& window, ibv_mr& parent, std::span<std::byte> range, Right right);
WorkRequest invalidate_request(const ibv_mw& window);

}  // namespace transom::verbs
