// A strict stand-in for libibverbs, linked in its place. It does what real NICs may do and
// Soft-RoCE does not, records each breach of the verbs contract, and fails on request.
// This header is how a test steers it.
#pragma once

#include <infiniband/verbs.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace verbs_double {

enum class Link : uint8_t { roce, infiniband, iwarp, unspecified };
// The part of rdma-core that drives a device, which decides how much memory its queues pin.
enum class Provider : uint8_t { mlx5, hfi1, bnxt_re, irdma, hns };
enum class Windows : uint8_t { type_2, none, unbindable };

inline constexpr uint32_t all_on_demand = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV |
                                          IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                                          IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;

// The only entry of a RoCE port's GID table that carries traffic: RoCE v2 on 127.0.0.1.
inline constexpr uint8_t routable_gid_index = 4;

struct Profile {
  std::string name = "double0";
  Link link = Link::roce;
  int network = 0;  // devices reach those with the same number
  ibv_port_state port_state = IBV_PORT_ACTIVE;
  ibv_mtu mtu = IBV_MTU_1024;
  bool reliable_connections = true;
  bool atomics = true;
  bool shared_receive_queues = true;
  int max_queue_pairs = 4096;  // for all who open it
  uint32_t max_queue_depth = 8192;
  uint32_t max_gather = 4;
  uint32_t max_inline = 60;
  uint32_t max_message = 1U << 30;
  uint8_t max_reads = 16;
  uint8_t max_timeout = 31;  // the driver ignores a longer time between retries
  Windows windows = Windows::type_2;
  uint64_t max_window = uint64_t{1} << 31;
  uint32_t on_demand = 0;             // ibv_odp_transport_cap_bits
  bool paging_loses_offsets = false;  // within a page, and silently, as one rxe does
  // mlx5 drops a destroyed queue pair's completions, and rxe leaves them to be polled.
  bool purges_completions = false;
  uint32_t vendor = 0;
  uint32_t part = 0;
  Provider provider = Provider::mlx5;
  // Omni-Path and hns accept any wish for inline data, and say in the reply what they grant.
  bool lowers_inline_silently = false;
  // ConnectX's firmware can force it on. WRITEs then reach memory in any order, and only an atomic
  // or a receive's completion stays behind them.
  bool relaxed_ordering = false;
  // Defects that no NIC is known to have, for the checks that would find them.
  size_t corrupts_from = std::numeric_limits<size_t>::max();  // one bit of data at least so long
  bool ignores_invalidation = false;

  unsigned routes_timed_out = 0;  // so many steps to RTR fail at first, as they may on RoCE
  int gid_table_size = 8;         // more than are filled, as on every real port
  std::vector<uint16_t> partition_keys{0xffff, 0};
  // The fabric carries only these.
  std::optional<uint8_t> traffic_class{};
  std::optional<uint8_t> service_level{};
};

struct Machine {
  std::vector<Profile> devices{Profile{}};
  size_t memlock = std::numeric_limits<size_t>::max();  // for the whole process
  ibv_fork_status fork_status = IBV_FORK_UNNEEDED;
  // How long a WRITE that nothing flushes stays out of memory after it has completed.
  std::chrono::microseconds placement_delay{300};
  // Retries and outages take so many times less than they are said to.
  unsigned speedup = 1;
  unsigned seed = 1;
  // Where NICs reach a GPU in that way: the bytes behind a range of its memory, or else null.
  void* (*peer_memory)(const void* address, size_t size) = nullptr;
  void* (*dma_buf)(int descriptor, uint64_t offset, size_t size) = nullptr;
};

// Forgets every object, violation, count and fault. No thread may be inside a verbs call.
void install(const Machine& machine);

// The breaches since the last call.
std::vector<std::string> take_violations();

// One word for each object that has not been destroyed.
std::vector<std::string> live_objects();

// How many keys would let a peer in now: bound windows and registrations with remote rights.
size_t remote_keys();

size_t locked_bytes();

// How many registrations of GPU memory there are now.
size_t gpu_regions();

// The bytes of all work requests that were posted on the device of that name.
uint64_t bytes_carried(const std::string& device);

// How often a message has found no receive posted, so that a NIC would have sent it again.
uint64_t refused_messages();

// What can be counted, and made to fail.
enum class Call : uint8_t {
  get_device_list,
  open_device,
  query_device,
  query_port,
  query_gid,
  alloc_pd,
  reg_mr,
  alloc_mw,
  create_comp_channel,
  create_cq,
  create_srq,
  create_qp,
  modify_qp,  // except to the error state, which is part of teardown
  req_notify_cq,
  post_recv,
  post_send,
  work_request,  // accepted by post_send; it fails with an error completion
};

inline constexpr size_t call_kinds = static_cast<size_t>(Call::work_request) + 1;

const char* name_of(Call call);
uint64_t count(Call call);

// From now on it is a breach to make an object or to pin memory while `is_unfit` returns true.
void forbid_slow_calls(bool (*is_unfit)());

// Makes the `nth` call from now fail, once. The next call is number 1.
void fail(Call call, uint64_t nth);
bool has_failed();

// Holds back the `nth` work request from now and all later ones, as a jammed network would. A queue
// pair that fails still flushes them.
void stall(uint64_t nth);
bool has_stalled();
void resume();

// The network loses the next packet, and all others for so long after it.
void lose_packets_for(std::chrono::nanoseconds outage);

// From now on the device of that name reaches only those that were cut off too. Its port stays up.
void cut_uplink(const std::string& device);

// Fails every queue pair, and tells every open context that its device is gone.
void break_devices();

}  // namespace verbs_double
