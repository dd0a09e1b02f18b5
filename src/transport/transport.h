// What a network must offer. A PE opens a Transport for each network, and on it a Worker for each
// thread of control. A Connection belongs to one worker and leads to one peer.
//
// No call waits for a peer. One that finds no room takes nothing and says so, and the caller tries
// again after Worker::poll(). One thread at a time uses a worker and its connections.
//
// A NIC's driver may block in the calls that make and destroy things, so their callers hold no
// lock. The others leave such work to the transport's DriverThread.
#pragma once

#include <sys/uio.h>

#include <array>
#include <climits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/atomic.h"
#include "base/counters.h"
#include "base/error.h"
#include "base/mode.h"
#include "base/owned.h"
#include "base/settings.h"
#include "progress/driver_thread.h"
#include "progress/poller.h"
#include "transport/memory_region.h"
#include "transport/registry.h"

namespace transom {

// PEs can connect by RDMA when their networks are equal and not `none`.
enum class Network : uint8_t { none, infiniband, roce };

// What must suit the other end of a connection, in words for people.
struct PortFacts {
  std::string name;     // "mlx5_0:1"
  std::string kind;     // "RoCE v2 over IPv4"
  std::string address;  // "GID 3 (192.0.2.1)"
  unsigned mtu;
  unsigned speed = 0;  // in Mbit/s, where known
  bool claims_paging = false;
};

struct Capabilities {
  // With `none` the transport only sends messages, and the protocol emulates the rest.
  Network network = Network::none;
  uint8_t rails = 0;
  bool atomics = false;
  unsigned max_connections = 0;  // for all processes of the host
  // Without windows, each lease pins its range a second time.
  bool windows = false;
  // False if the program may fork, on a kernel where the NIC could then keep the child's pages.
  bool pins_private_pages = false;
  size_t smallest_striped = SIZE_MAX;  // a shorter transfer is faster on one rail
  PortFacts first_port{};
  std::string description{};
};

// Which end of a connection has caused its failure, as far as can be told.
enum class Fault : uint8_t { remote, local, either };

// A failure of this PE's own buffer or device.
class LocalError : public Error {
 public:
  using Error::Error;
};

// The peer's NIC cannot be found, which may be the fault of either end.
class NoRoute : public Error {
 public:
  using Error::Error;
};

// Hears what happens on a connection. None of these throw.
class Receiver : Immovable {
 public:
  // The next bytes that the peer has sent. They must be dealt with at once.
  virtual void receive(std::span<const std::byte> /*bytes*/) {}
  // Where the next bytes belong, if that is known. A connection that can put them straight there
  // does so, and calls landed() in place of receive().
  virtual std::span<std::byte> landing() { return {}; }
  virtual void landed(size_t /*size*/) {}
  // A put of the peer's that carried this notice is in place.
  virtual void noticed(uint32_t /*notice*/) {}
  // There is room again after a send() that did not take everything.
  virtual void writable() {}
  virtual void closed(const std::string& cause, Fault fault) = 0;

 protected:
  ~Receiver() = default;
};

// Counts work that Worker::poll() finishes later. The work always finishes, after a close too.
struct Completion {
  unsigned pending = 0;
  bool failed = false;  // only the message worker says so here
};

// One end of a connection, as the other end needs to know it. Only the transport looks inside.
using ConnectionAddress = std::array<std::byte, 160>;

struct RdmaRequest {
  enum class Kind : uint8_t { put, get, atomic };

  Kind kind;
  std::span<std::byte> local;  // for an atomic, room for the old value or nothing
  RemotePlace remote;
  Atomic atomic{};  // on 8 bytes, by the peer's first NIC

  // On an RDMA worker, which takes any local memory:
  bool fenced = false;   // it takes effect after all earlier requests on the first rail
  bool striped = false;  // it may use every rail, and then keeps no order
  bool awaited = false;  // a flush will follow at once
  bool copied = false;   // the source is gone when post() returns
  bool to_gpu = false;   // only a read of that memory completes it

  // On the message worker, which takes at most 2 * settings.staging_depth requests and leases at a
  // time. There a put tells the peer's Receiver::noticed().
  const MemoryRegion* region = nullptr;  // of `local`
  unsigned rail = 0;
  uint32_t notice = 0;
  Completion* completion = nullptr;
};

struct Posted {
  size_t size = 0;  // of the front that was taken. The connection's next request must be the rest.
  bool holds_buffer = false;  // until a flush
};

class Connection : Immovable {
 public:
  struct Limits {
    unsigned rails = 1;
    size_t max_transfer = SIZE_MAX;  // of one request on the message worker
  };

  // A connection that is closed `at_once` completes its work without another poll.
  enum class Closing : uint8_t { by_polling, at_once };

  virtual ~Connection() = default;

  const ConnectionAddress& address() const { return address_; }
  const Limits& limits() const { return limits_; }

  // `flush_words` is a cache line of the peer's for each rail, which only flushes use. Its keys
  // last as long as the peer.
  virtual void connect(const ConnectionAddress& /*peer*/, const RemotePlace& /*flush_words*/) {}

  // Has the worker serve it, which must be before the peer sends. Until then it does not touch the
  // worker, so another thread may open, connect or destroy it.
  virtual void start() {}

  // Undoes that, once all its requests are complete, so that another thread may destroy it.
  virtual void stop() {}

  // Cuts the peer off, and fails what is pending. The receiver hears nothing more.
  virtual void close(Closing closing) noexcept = 0;

  // Returns how many bytes it took. They arrive reliably and in order; a transport that reorders
  // numbers them. A failure is thrown, or told to the receiver.
  virtual size_t send(std::span<const iovec> /*parts*/) { return 0; }

  // Whether the peer's side has acknowledged all that was sent, or will get it without us.
  virtual bool has_delivered() const { return true; }

  // On the message worker, one at a time for a rail: reads from the peer, without its CPU. Returns
  // false if the peer has no flush words to read.
  virtual bool probe(unsigned /*rail*/, Completion& /*completion*/) { return false; }

  virtual Posted post(const RdmaRequest& /*request*/) { return {}; }

  // Has `completion` count the earlier requests until they reach `level`. Returns false, with
  // nothing counted, if there is no room.
  virtual bool flush(CompletionLevel /*level*/, Completion& /*completion*/) { return true; }

  bool carries_data = true;  // otherwise threads that wait need not poll it eagerly

 protected:
  ConnectionAddress address_{};
  Limits limits_;
};

struct ConnectionOptions {
  unsigned rails = 1;
  unsigned longest_queue = UINT_MAX;  // in requests, for RDMA
  bool passive = false;  // the far end of a peer's RDMA connection, which itself posts nothing
  bool probe = false;    // it fails within seconds where the path is silent
  // For a transport that runs over the socket which the control plane has authenticated.
  Descriptor socket{};
  int pe = 0;  // for a tunnel
};

enum class PollMode : uint8_t {
  quick,     // may leave seldom used connections for later
  thorough,  // looks at them all
  arm,       // only makes the next event wake a sleeper of the poller; poll once more before that
};

class Worker : Immovable {
 public:
  virtual ~Worker() = default;

  virtual std::unique_ptr<Connection> open(Receiver& receiver, ConnectionOptions options) = 0;

  // Finishes requests and delivers messages; returns whether there were any. Throws if a NIC
  // failed.
  virtual bool poll(PollMode mode) = 0;
};

// A worker either carries messages, and wakes a poller; or only RDMA, for one context.
struct WorkerOptions {
  Poller* poller = nullptr;
  const Registry* registry = nullptr;  // for RDMA
  size_t bounce_size = 0;              // a wish: the ring shrinks to what can be pinned
  // For messages. The connections that are expected share the memory for receiving, and further
  // ones get the least that works.
  unsigned expected_connections = 16;
  unsigned most_connections = 16;
};

// A place that a lease opens, on one rail.
struct LentPlace {
  uint64_t address = 0;
  RemoteKey key{};
  uint32_t rail = 0;

  RdmaRequest request(RdmaRequest::Kind kind, std::span<std::byte> local,
                      const MemoryRegion& region, Completion& completion) const {
    RemotePlace place{.address = address};
    place.keys[rail] = key;
    return {.kind = kind,
            .local = local,
            .remote = place,
            .region = &region,
            .rail = rail,
            .completion = &completion};
  }
};

enum class Right : uint8_t { read, write };

// A remote key for one range and one right, derived from a region that has no remote rights of its
// own. One object serves one loan after another. Destroying it kills the key.
class Lease : Immovable {
 public:
  virtual ~Lease() = default;

  // On a connection of the message worker.
  virtual void grant(Connection& connection, unsigned rail,
                     std::shared_ptr<const MemoryRegion> parent, std::span<std::byte> range,
                     Right right) = 0;

  // Continues the grant, and returns whether the peer may be told of the place. If there is no key
  // to be had, it throws and the loan is over.
  virtual bool ready() = 0;
  const LentPlace& place() const { return place_; }

  // Starts or continues the revocation, and returns whether the key is dead. It cannot fail,
  // allocates nothing, and leaves the parent alone. Without a loan it returns true.
  virtual bool revoke() noexcept = 0;

 protected:
  LentPlace place_;
};

// Any thread may use it. What it made ends before it does: leases first, then connections, workers
// and regions.
class Transport : Immovable {
 public:
  virtual ~Transport() = default;

  const Capabilities& capabilities() const { return capabilities_; }

  virtual std::unique_ptr<Worker> open_worker(const WorkerOptions& options) = 0;

  // Throws with the limit, the need and the cure. Returns null if the transport cannot page on
  // demand, or has no RDMA. GPU memory comes with a `dma_buf` that starts at its page, or with an
  // empty one for a peer memory module.
  virtual std::shared_ptr<const MemoryRegion> register_memory(
      std::span<std::byte> range, Access access, Paging paging,
      const Descriptor* dma_buf = nullptr) = 0;

  virtual std::unique_ptr<Lease> make_lease() { return nullptr; }

  // Null if no call of this transport blocks.
  virtual DriverThread* driver_thread() { return nullptr; }

 protected:
  Capabilities capabilities_;
};

struct UsablePort {
  std::string name;
  unsigned speed;  // Mbit/s
};

// By name. They are on one kind of network, and the settings allow them.
std::vector<UsablePort> usable_ports(const Settings& settings);

// What a job has found out about its NICs.
struct PortChoice {
  // For each rail, the names of the ports that reach all other PEs' on that rail. Empty: any.
  std::vector<std::vector<std::string>> by_rail{};
  // The PE's local rank. Those ports that are equally good take turns by it.
  unsigned turn = 0;
};

// Opens the nearest usable NICs. Throws with the reason why there are none.
std::unique_ptr<Transport> open_verbs_transport(const Settings& settings, Counters& counters,
                                                const PortChoice& choice = {});

// Whether this host has a device at all, usable or not.
bool has_rdma_device();

// Each device with its features or the reason why it is unusable, in lines for people.
std::string describe_devices(const Settings& settings);

}  // namespace transom
