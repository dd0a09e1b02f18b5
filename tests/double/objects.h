// What lies behind each verbs handle. All of it is guarded by the fabric's lock.
#pragma once

#include <infiniband/verbs.h>

#include <chrono>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "double/double.h"
#include "double/event_queue.h"

namespace verbs_double {

using Clock = std::chrono::steady_clock;

inline constexpr unsigned remote_rights =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

inline constexpr int max_completions = 1 << 20;

// A key is an object's number with an 8-bit tag below it.
constexpr uint32_t number_in(uint32_t key) { return key >> 8; }

struct Fabric;

struct Device : ibv_device {
  Fabric* fabric;
  Profile profile;
  uint16_t lid;
  std::vector<ibv_gid_entry> gids;
  uint64_t bytes_carried;
  unsigned routes_sought;
};

struct Context : verbs_context {
  EventQueue<ibv_async_event> events;
};

inline Context& context_of(ibv_context* context) {
  return *static_cast<Context*>(verbs_get_ctx(context));
}

inline Device& device_of(const ibv_context* context) {
  return *static_cast<Device*>(context->device);
}

inline const Profile& profile_of(const ibv_context* context) { return device_of(context).profile; }

struct Region : ibv_mr {
  unsigned access;
  size_t locked;
  uint64_t start;    // as work requests name it
  std::byte* bytes;  // where that is
  bool on_gpu;
};

struct Window : ibv_mw {
  struct Binding {
    uint32_t region;
    uint32_t queue_pair;
    uint64_t address;
    uint64_t length;
    unsigned access;
  };

  uint32_t key;  // the NIC's own record, which `rkey` must follow
  std::optional<Binding> binding;
};

struct Channel : ibv_comp_channel {
  EventQueue<ibv_cq*> events;
};

struct Completion {
  ibv_wc entry;
  uint64_t frees_up_to;  // the send queue's slots that polling this gives back; 0 for a receive
};

struct CompletionQueue : ibv_cq {
  enum class Armed : uint8_t { no, solicited, always };

  std::deque<Completion> entries;
  Armed armed;
  bool overrun;
  unsigned unacknowledged;
  size_t locked;
};

struct Receive {
  uint64_t id;
  std::vector<ibv_sge> scatter;
};

struct SharedQueue : ibv_srq {
  ibv_srq_attr limits;
  std::deque<Receive> receives;
  size_t locked;
};

struct Request {
  // Only a READ or an atomic is ever `sent`: the responder has it and has yet to touch memory.
  enum class Stage : uint8_t { posted, sent, done };

  ibv_send_wr work;  // its pointers are not to be followed
  std::vector<ibv_sge> gather;
  std::vector<std::byte> inlined;
  uint64_t length = 0;
  uint32_t window_key = 0;  // mw->rkey and the region's key when a bind was posted
  uint32_t region_key = 0;
  uint64_t serial = 0;  // among all work requests
  bool doomed = false;
  Stage stage = Stage::posted;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::optional<Clock::time_point> retrying_since;
};

// Bytes of a WRITE or an atomic that the responder's NIC has acknowledged and memory has yet to
// see.
struct Placement {
  std::byte* to;
  std::vector<std::byte> bytes;
  Clock::time_point due;
  bool on_gpu = false;                 // the two kinds of memory are reached by different paths
  std::optional<uint64_t> replaced{};  // what an atomic found there
};

struct QueuePair : ibv_qp {
  ibv_qp_cap limits;
  ibv_qp_attr attributes;
  ibv_qp_state phase;  // `state` is the library's copy, which does not see failures
  bool signals_all;
  bool flushing;
  std::deque<Request> requests;
  std::deque<Receive> receives;
  std::deque<Placement> placements;
  uint64_t posted;
  uint64_t retired;
  uint64_t freed;
  unsigned unacknowledged;
  size_t locked;
};

}  // namespace verbs_double
