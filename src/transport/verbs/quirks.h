// What a driver gets wrong. Each queue pair takes its row of this table when it is made, and the
// rest of the code asks the queue pair.
#pragma once

#include <cstddef>
#include <cstdint>

namespace transom::verbs {

struct Quirks {
  // A NIC's firmware can force relaxed ordering on, and no process can tell. WRITEs then reach
  // memory in any order, and only an atomic is sure to stay behind them (ibv_reg_mr(3)).
  bool may_relax_writes = true;

  // Soft-RoCE takes 7 for no limit, and would then never report a broken path.
  uint8_t max_retries = 7;

  // HiSilicon's HIP08 ignores a longer time between retries than 20, which is 4.3 s.
  uint8_t max_timeout = 31;

  // If Soft-RoCE gets an acknowledgement while it repeats a request of several packets, and loses
  // the rest, only a later request completes that one. So a message, and the last request of a
  // write, are a single packet.
  bool single_packet_tail = false;

  // Soft-RoCE spends a retry on each lost packet, and gets its retries back only with an
  // acknowledgement. Within a request it asks for one only every 66 packets.
  size_t max_packets_per_write = SIZE_MAX;

  // Soft-RoCE refuses to repeat a READ whose answer was lost once an empty request has followed it.
  // So a request that only asks for a completion is a READ, and not an empty WRITE.
  bool signal_with_read = false;

  // Soft-RoCE answers a repeated WRITE with an acknowledgement of all that it has executed, and
  // takes that to complete an atomic behind the WRITE, whose value then never comes.
  bool atomic_waits_for_writes = false;

  // When Soft-RoCE repeats a fenced request, it waits for ever for the READs and atomics behind it.
  bool fence_waits_for_reads = false;

  // When Soft-RoCE repeats a request it repeats the binds behind it too, and those then fail.
  bool bind_needs_empty_queue = false;
};

constexpr Quirks quirks_of_vendor(uint32_t vendor_id) {
  constexpr uint32_t soft_roce = 0xffffff;
  constexpr uint32_t hisilicon = 0x19e5;
  if (vendor_id == hisilicon) return {.max_timeout = 20};
  if (vendor_id != soft_roce) return {};
  return {.may_relax_writes = false,
          .max_retries = 6,
          .single_packet_tail = true,
          .max_packets_per_write = 8,
          .signal_with_read = true,
          .atomic_waits_for_writes = true,
          .fence_waits_for_reads = true,
          .bind_needs_empty_queue = true};
}

}  // namespace transom::verbs
