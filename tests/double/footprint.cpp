// The bytes that each provider of rdma-core pins for its queues. The caller rounds up to pages.
#include <bit>

#include "double/fabric.h"

namespace verbs_double {
namespace {

constexpr size_t gather_entry = 16;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// providers/mlx5/verbs.c. Every send slot has room to bind a window, before its inline data.
size_t mlx5_queues(const ibv_qp_cap& cap) {
  constexpr size_t bind = 192;
  const size_t data = std::max(cap.max_send_sge * gather_entry,
                               round_up(sizeof(uint32_t) + cap.max_inline_data, gather_entry));
  const size_t receive = std::bit_ceil(std::max(cap.max_recv_sge, 1U) * gather_entry);
  return (cap.max_send_wr == 0 ? 0 : std::bit_ceil(cap.max_send_wr * round_up(bind + data, 64))) +
         (cap.max_recv_wr == 0 ? 0 : std::bit_ceil(cap.max_recv_wr) * receive);
}

// providers/bnxt_re/verbs.c. The NIC keeps 128 send slots, and each has a record of its packets.
size_t bnxt_re_queues(const ibv_qp_cap& cap) {
  constexpr size_t slot = 128;
  constexpr size_t packet_record = 16;
  return round_up(std::bit_ceil(cap.max_send_wr + 129) * (slot + packet_record), 4096) +
         std::bit_ceil(cap.max_recv_wr + 1) * slot;
}

// providers/irdma/uk.c. A slot takes 1 to 8 quanta, and the NIC keeps 258 of the send queue's.
size_t irdma_queues(const ibv_qp_cap& cap) {
  constexpr size_t quantum = 32;
  constexpr size_t doorbell_record = 64;
  const auto ring = [](uint32_t slots, uint32_t parts, uint32_t inlined, uint32_t kept) {
    const unsigned quanta = parts <= 1 && inlined <= 8   ? 1
                            : parts < 4 && inlined <= 39 ? 2
                            : parts < 8                  ? 4
                                                         : 8;
    return round_up(std::bit_ceil(slots * quanta + kept) * quantum, 4096);
  };
  return ring(cap.max_send_wr, cap.max_send_sge, cap.max_inline_data, 258) +
         ring(cap.max_recv_wr, cap.max_recv_sge, 0, 1) + doorbell_record;
}

// providers/hns/hns_roce_u_verbs.c. A receive slot has a spare gather entry.
size_t hns_queues(const ibv_qp_cap& cap) {
  const auto slots = [](uint32_t wanted) { return std::bit_ceil(std::max<size_t>(wanted, 64)); };
  const size_t receive = std::bit_ceil(cap.max_recv_sge + 1) * gather_entry;
  return slots(cap.max_send_wr) * 64 +
         (cap.max_recv_wr == 0 ? 0 : slots(cap.max_recv_wr) * receive);
}

}  // namespace

// Omni-Path's queues are the kernel's memory, and count against no limit.
size_t pinned_by_queue_pair(Provider provider, const ibv_qp_cap& cap) {
  switch (provider) {
    case Provider::mlx5: return mlx5_queues(cap);
    case Provider::bnxt_re: return bnxt_re_queues(cap);
    case Provider::irdma: return irdma_queues(cap);
    case Provider::hns: return hns_queues(cap);
    case Provider::hfi1: break;
  }
  return 0;
}

size_t pinned_by_completion_queue(Provider provider, size_t entries) {
  switch (provider) {
    case Provider::mlx5: return std::bit_ceil(entries + 1) * 64;
    case Provider::bnxt_re: return std::bit_ceil(entries + 1) * 32;
    case Provider::irdma: return round_up((entries + 1) * 2 * 32, 4096) + 64;
    case Provider::hns: return std::bit_ceil(std::max<size_t>(entries, 64)) * 32;
    case Provider::hfi1: break;
  }
  return 0;
}

}  // namespace verbs_double
