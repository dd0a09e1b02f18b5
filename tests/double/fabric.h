// Every device of the process and the network between them, under one lock.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>

#include "double/objects.h"

namespace verbs_double {

// Objects by number. Numbers are never reused, so a stale key or address finds nothing.
template <class Object>
class Table {
 public:
  Object& add(uint32_t number) { return objects_[number]; }
  void remove(uint32_t number) { objects_.erase(number); }

  Object* find(uint32_t number) {
    const auto found = objects_.find(number);
    return found == objects_.end() ? nullptr : &found->second;
  }

  template <class Predicate>
  size_t count_if(Predicate matches) const {
    return static_cast<size_t>(std::count_if(
        objects_.begin(), objects_.end(), [&](const auto& each) { return matches(each.second); }));
  }

  size_t size() const { return objects_.size(); }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::map<uint32_t, Object> objects_;
};

struct Fabric {
  explicit Fabric(const Machine& description);

  // Counts a call, and says whether it is the one to fail.
  bool fails(Call call);

  // Records a breach. Sets errno to `error` and returns it, for the call that refuses.
  int violation(const std::string& text, int error = EINVAL);

  // Charges whole pages to the memlock limit. Returns the charge, or nothing and ENOMEM.
  std::optional<size_t> lock_memory(size_t bytes);

  bool one_in(unsigned chances) { return random() % chances == 0; }

  Machine machine;
  std::deque<Device> devices;
  std::minstd_rand random;
  uint32_t next_number = 0x100;

  size_t device_lists = 0;
  std::list<Context> contexts;
  Table<ibv_pd> domains;
  Table<Region> regions;
  Table<Window> windows;
  std::list<Channel> channels;
  Table<CompletionQueue> completion_queues;
  Table<SharedQueue> shared_queues;
  Table<QueuePair> queue_pairs;
  size_t locked = 0;
  std::condition_variable acknowledged;               // an asynchronous event was
  std::map<const void*, const Device*> atomic_words;  // which NIC has executed atomics on each

  std::vector<std::string> violations;
  std::array<uint64_t, call_kinds> counts{};
  std::array<uint64_t, call_kinds> failing{};
  bool failed = false;
  uint64_t refused_messages = 0;
  uint64_t stalled_from = std::numeric_limits<uint64_t>::max();
  std::optional<Clock::duration> next_outage;
  Clock::time_point outage_ends;
};

// Holds the lock, and gives access to the fabric, for as long as it lives.
class Locked {
 public:
  Locked();
  Fabric* operator->() const { return fabric_; }
  Fabric& operator*() const { return *fabric_; }
  std::unique_lock<std::mutex>& lock() { return lock_; }

 private:
  std::unique_lock<std::mutex> lock_;
  Fabric* fabric_;
};

// For the calls that report failure by a null pointer.
inline std::nullptr_t refuse(int error) {
  errno = error;
  return nullptr;
}

// The thread that makes progress by itself. It runs only while a device is open, so a test may
// fork when none is. Stopping it releases the lock for a while.
void start_nic();
void wake_nic();
void stop_nic(Locked& locked);

// engine.cpp. One step of every queue pair; returns whether work is left.
bool advance(Fabric& fabric);
void fail_queue_pair(QueuePair& queue_pair);

// responder.cpp. What a request does at its peer; nothing if it must be sent again.
std::optional<ibv_wc_status> deliver(Fabric& fabric, QueuePair& requester, Request& request);

// footprint.cpp
size_t pinned_by_queue_pair(Provider provider, const ibv_qp_cap& cap);
size_t pinned_by_completion_queue(Provider provider, size_t entries);

// placement.cpp
void place_later(Fabric& fabric, QueuePair& responder, std::byte* to,
                 std::span<const std::byte> bytes);
void place_atomic_later(Fabric& fabric, QueuePair& responder, uint64_t* word, uint64_t old,
                        uint64_t value);
void place_due(QueuePair& responder);
// What a READ of `from` stays behind, or else an atomic there.
void place_before(Fabric& fabric, QueuePair& responder, const std::byte* from, bool is_read);
void place_all(QueuePair& responder);
void copy_as_nic(std::byte* to, const std::byte* from, size_t size);

// memory.cpp
bool is_on_gpu(const Fabric& fabric, const std::byte* bytes);
// The bytes that a key opens for one use, or null.
std::byte* local_bytes(Fabric& fabric, const QueuePair& queue_pair, const ibv_sge& part, bool write,
                       uint32_t on_demand_use);
std::byte* remote_bytes(Fabric& fabric, const QueuePair& responder, uint32_t key, uint64_t address,
                        uint64_t length, unsigned right);

// window.cpp
ibv_mw* alloc_mw(ibv_pd* pd, ibv_mw_type type);
int dealloc_mw(ibv_mw* mw);
ibv_wc_status bind_window(Fabric& fabric, const QueuePair& queue_pair, const Request& request);
ibv_wc_status invalidate_window(Fabric& fabric, QueuePair& queue_pair, uint32_t key);

// completion.cpp
int poll_cq(ibv_cq* cq, int most, ibv_wc* entries);
int req_notify_cq(ibv_cq* cq, int solicited_only);
void complete(Fabric& fabric, ibv_cq* cq, Completion completion, bool solicited);
void raise_event(QueuePair& queue_pair, ibv_event_type type);
bool concerns_queue_pair(ibv_event_type type);

// post.cpp
int post_send(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused);
int post_recv(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** refused);
int post_srq_recv(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** refused);

}  // namespace verbs_double
