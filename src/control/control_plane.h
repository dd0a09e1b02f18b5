// What PEs tell and ask each other about the job itself. There is one kind of message and one table
// of handlers. A message travels on the pair's link, which is a lasting socket or else the NICs'
// message connection; or on a socket of its own, which works even when the link is absent, full or
// broken.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "protocol/peer.h"
#include "transport/socket/dialer.h"
#include "transport/socket/listener.h"

namespace transom {

class Networks;
class ProgressEngine;
struct JobInfo;

enum class ControlKind : uint32_t {
  // On a connection of its own, which the first three keep.
  socket,            // it is to be the pair's lasting socket
  private_socket,    // it is to carry one context's requests; the subject is 1 for a direct one
  restart,           // it joins the tree over which the PEs can start again
  memory,            // the reply brings the memfds
  gpu_memory,        // it brings the latest piece of the GPU heap
  gpu_ipc,           // the connection is kept, for the requests of the IPC route
  read_word,         // the subject is a place, and the reply is the word there
  read_group,        // the subject is a collective call, and the reply is a GroupStatus
  read_call,         // the same, with a CallRecord
  read_activity,     // the reply says what the PE is doing, for transom-info --ask
  log_once,          // asks for the right to print; the subject is a Notice
  hang_report,       // the same; the subject stands for the call
  exit,              // shmem_global_exit; the verdict is whether the PE can end by itself
  confirm_exit,      // every PE knows of it and can, so this one is to do that
  connect_messages,  // the payload and the reply are the two ends of a NIC connection

  // On the link. The first three, and replies, take the tunnel of a pair that has none.
  keys,          // the payload is an Address, and the reply the Piece there
  connect_rdma,  // as connect_messages, for a context; the subject numbers the connection
  disconnect_rdma,
  ping,            // on either
  pe_failed,       // the subject is the PE, and the payload says why
  evicted,         // the sender is cutting the receiver off; the payload says why
  leaving_early,   // the sender is ending before it has finalized; the payload says why
  abort,           // the job has failed; the subject is 1 if some PE is known to have said why
  finalize_token,  // every living PE before the receiver is in shmem_finalize
  goodbye,         // the sender will make no more requests
  reply,           // the subject is the verdict
};

// In the subject of connect_rdma: the connection counts against TRANSOM_DIRECT_PEERS.
inline constexpr uint64_t counted_connection = uint64_t{1} << 63;

// The matters of log_once.
enum class Notice : uint8_t { staging, paging, queues, gpu_heap, gpu_kernels, gpu_copies, failure };

// On a socket of its own, a payload is filled up with zeros.
using ControlPayload = std::array<std::byte, sizeof(Hello::payload)>;

inline std::string text_of(const ControlPayload& payload) {
  const auto* text = reinterpret_cast<const char*>(payload.data());
  return {text, strnlen(text, payload.size())};
}

template <class Value>
std::string_view payload_of(const Value& value) {
  static_assert(sizeof value <= sizeof(ControlPayload));
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Value>
Value value_of(std::string_view payload) {
  return body_of<Value>(std::as_bytes(std::span(payload)));
}

// Any thread may read it once it is there.
struct ControlReply {
  std::atomic<bool> arrived = false;
  Verdict verdict = Verdict::no;  // with `no`, the payload says why
  std::string payload;
};

[[noreturn]] inline void fail_refused(const Peer& peer, std::string_view why) {
  fail("cannot connect to ", peer.name(), ", which says: ", why);
}

class ControlPlane;

// A message as its handler gets it. A handler that throws loses the peer, unless a reply is due on
// the link: then the reply has the error.
class ControlRequest {
 public:
  int pe() const { return pe_; }
  uint64_t subject() const { return subject_; }
  const std::string& payload() const { return payload_; }
  // Throws unless it came on the link.
  Peer& peer() const;

  // One that has its own connection may be moved away and answered without the lock. This then
  // returns that connection, unless the caller is gone. Descriptors need a Unix socket.
  Descriptor reply(Verdict verdict, std::string_view payload = {},
                   std::span<const int> descriptors = {});

 private:
  friend class ControlPlane;

  int pe_ = 0;
  uint64_t subject_ = 0;
  std::string payload_;
  std::optional<IncomingConnection> incoming_;
  ControlPlane* plane_ = nullptr;
  Peer* peer_ = nullptr;
  uint32_t number_ = 0;  // 0 if no reply is due
};

// The caller holds the engine's lock, unless it says otherwise.
class ControlPlane : Immovable {
 public:
  ControlPlane(const JobInfo& job_info, const Networks& networks, ProgressEngine& engine,
               std::chrono::seconds peer_timeout);

  // Without the lock. The handler runs under it, on any thread, and may be empty.
  using Handler = std::function<void(ControlRequest&)>;
  void handle(ControlKind kind, Handler handler);

  // Does nothing if there is no link to that peer. A long payload is cut short.
  static void tell(Peer& peer, ControlKind kind, uint64_t subject = 0,
                   std::string_view payload = {}) noexcept;

  // There must be a link or a tunnel to the peer, unless this PE asks itself.
  std::shared_ptr<const ControlReply> ask(Peer& peer, ControlKind kind, uint64_t subject,
                                          std::string_view payload);

  // Starts a connection of its own. It needs no lock.
  Dialer dial(int pe, ControlKind kind, Clock::duration timeout, uint64_t subject = 0,
              std::string_view payload = {}) const;
  // The same, for as long as that PE's host answers.
  Dialer dial_patiently(int pe, ControlKind kind, uint64_t subject = 0,
                        std::string_view payload = {}) const;

  std::chrono::seconds peer_timeout() const { return peer_timeout_; }

  void receive(Peer& peer, std::span<const std::byte> message);
  void receive(IncomingConnection incoming);

 private:
  friend class ControlRequest;

  struct Head {
    ControlKind kind;
    uint32_t number;
    uint64_t subject;
  };
  static_assert(sizeof(Head) + sizeof(ControlPayload) == small_payload);

  static std::string encode(const Head& head, std::string_view payload);
  static void send(Peer& peer, std::string_view message) noexcept;
  void deliver(Peer& peer, const std::string& message);

  const JobInfo& job_info_;
  const Networks& networks_;
  ProgressEngine& engine_;
  std::chrono::seconds peer_timeout_;
  std::array<Handler, static_cast<size_t>(ControlKind::reply)> handlers_;
  uint32_t asked_ = 0;
  std::map<std::pair<int, uint32_t>, std::shared_ptr<ControlReply>> awaited_;  // by PE and number
};

}  // namespace transom
