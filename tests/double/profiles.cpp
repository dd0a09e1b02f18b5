// A path with providers/ is in rdma-core, and any other in Linux's drivers/infiniband/. A value
// that only firmware or the network's set-up decides is marked as typical.
#include "double/profiles.h"

namespace verbs_double {

// ConnectX-6. Firmware reports every limit (hw/mlx5/main.c), so all are typical.
Profile connectx_infiniband() {
  return {.name = "mlx5_0",
          .link = Link::infiniband,
          .mtu = IBV_MTU_4096,
          .max_queue_pairs = 131072,
          .max_queue_depth = 32768,
          .max_gather = 30,
          .max_inline = 828,  // what providers/mlx5/verbs.c leaves of a slot of 1 KiB
          .max_message = 1U << 30,
          .max_reads = 16,
          .on_demand = all_on_demand,
          .purges_completions = true,
          .vendor = 0x02c9,
          .part = 0x101b,
          .provider = Provider::mlx5};
}

// ConnectX-6 Dx, on Ethernet with frames of 1,500 bytes.
Profile connectx_roce() {
  Profile profile = connectx_infiniband();
  profile.link = Link::roce;
  profile.mtu = IBV_MTU_1024;
  profile.part = 0x101d;
  profile.gid_table_size = 255;
  profile.partition_keys = {0xffff};
  return profile;
}

// The limits are the defaults of the module's parameters in hw/hfi1/verbs.c.
Profile omni_path() {
  return {.name = "hfi1_0",
          .link = Link::infiniband,
          .mtu = IBV_MTU_4096,
          .max_queue_pairs = 32768,
          .max_queue_depth = 0x3fff,
          .max_gather = 96,
          .max_inline = 0,          // sw/rdmavt/qp.c
          .max_message = 1U << 31,  // sw/rdmavt/vt.c
          .max_reads = 16,          // hw/hfi1/verbs.h
          .windows = Windows::none,
          .vendor = 0x1175,
          .part = 0x24f0,
          .provider = Provider::hfi1,
          .lowers_inline_silently = true,
          .gid_table_size = 5,
          .partition_keys = {0x8001, 0x7fff, 0}};  // typical
}

// BCM57508, with send slots of a fixed size. providers/bnxt_re has no windows.
Profile broadcom() {
  return {.name = "bnxt_re0",
          .mtu = IBV_MTU_4096,       // typical
          .max_queue_pairs = 65536,  // hw/bnxt_re/bnxt_re.h
          .max_queue_depth = 65406,  // typical
          .max_gather = 6,           // providers/bnxt_re/bnxt_re-abi.h
          .max_inline = 96,          // likewise
          .max_message = 1U << 30,   // hw/bnxt_re/ib_verbs.c
          .max_reads = 126,          // hw/bnxt_re/qplib_sp.h
          .windows = Windows::none,
          .purges_completions = true,
          .vendor = 0x14e4,
          .part = 0x1750,
          .provider = Provider::bnxt_re,
          .partition_keys = {0xffff}};
}

// Atomics and shared receive queues came only with the next generation (providers/irdma/uverbs.c
// and umain.c). It has windows, but does not claim type 2B (hw/irdma/verbs.c).
Profile intel_e810() {
  return {.name = "irdma0",
          .atomics = false,
          .shared_receive_queues = false,
          .max_queue_pairs = 131072,  // typical
          .max_queue_depth = 4063,    // typical
          .max_gather = 13,           // providers/irdma/user.h
          .max_inline = 101,          // likewise
          .max_message = 0x7fffffff,  // likewise
          .max_reads = 127,           // hw/irdma/icrdma_hw.h
          .windows = Windows::none,
          .purges_completions = true,
          .vendor = 0x8086,
          .part = 0x1592,
          .provider = Provider::irdma,
          .partition_keys = {0xffff}};
}

// Kunpeng 920 (HIP08). Firmware reports the limits; those here were the defaults in
// hw/hns/hns_roce_hw_v2.h. providers/hns has no windows.
Profile hisilicon() {
  return {.name = "hns_0",
          .max_queue_pairs = 0x100000,
          .max_queue_depth = 0x8000,
          .max_gather = 64,
          .max_inline = 32,
          .max_message = 1U << 31,  // hw/hns/hns_roce_device.h
          .max_reads = 128,
          .max_timeout = 20,  // hw/hns/hns_roce_hw_v2.c
          .windows = Windows::none,
          .purges_completions = true,
          .vendor = 0x19e5,
          .part = 0xa222,
          .provider = Provider::hns,
          .lowers_inline_silently = true,  // providers/hns/hns_roce_u_verbs.c
          .partition_keys = {0xffff}};
}

// It names no transport (hw/efa/efa_main.c), and has only datagrams (providers/efa/verbs.c).
Profile efa() {
  return {.name = "efa_0",
          .link = Link::unspecified,
          .reliable_connections = false,
          .atomics = false,
          .shared_receive_queues = false,
          .windows = Windows::none,
          .vendor = 0x1d0f};
}

Profile intel_e810_iwarp() {
  Profile profile = intel_e810();
  profile.link = Link::iwarp;
  return profile;
}

}  // namespace verbs_double
