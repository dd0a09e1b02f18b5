// The RDMA interface. A Fabric is this PE's NICs. Each context has a Lane on it, with a Circuit to
// each peer for the direct route. Each pair of PEs has one Conduit, for messages and rendezvous.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/atomic.h"
#include "base/counters.h"
#include "base/health.h"
#include "base/mode.h"
#include "base/wait.h"
#include "transport/channel.h"
#include "transport/poller.h"
#include "transport/registry.h"
#include "transport/shortcut.h"

namespace transom {

// One end of a reliable connection, as the other end needs to know it.
struct Endpoint {
  std::array<uint8_t, 16> gid;
  uint32_t queue_pair;
  uint32_t first_packet;
  uint32_t max_message;
  uint16_t lid;
  uint8_t mtu;
  uint8_t max_reads;
};

struct Endpoints {
  uint32_t rails = 0;
  std::array<Endpoint, max_rails> on{};
  // At the passive end of a circuit: a byte whose keys last as long as the PE, unlike a heap's.
  RemotePlace lasting{};
};

// One context's direct route to one peer. After a failure every call throws, and the NIC no longer
// touches any buffer that was handed to it.
class Circuit : public ShortcutWriter, Immovable {
 public:
  virtual ~Circuit() = default;

  // Any local buffer will do.
  virtual void write(const RemotePlace& to, const std::byte* from, size_t size, Mode mode) = 0;
  virtual void read(std::byte* to, const RemotePlace& from, size_t size, Mode mode) = 0;

  // The most that write_inline() takes, until the next fence. It may be 0.
  virtual size_t inline_limit() const = 0;

  // Any operation on 8 bytes, executed by the peer's first NIC. `old` may be null.
  virtual void atomic(const RemotePlace& word, const Atomic& atomic, void* old, Mode mode) = 0;

  // Right after a write to GPU memory, which only a read of that memory completes.
  virtual void flush_by_reading(const RemotePlace& place) = 0;

  // Later operations take effect after earlier ones.
  virtual void fence() = 0;

  // In two halves, so that one round trip serves many peers.
  virtual void start_drain(Completion completion) = 0;
  virtual void await_drain(Completion completion) = 0;
};

// One thread at a time uses a lane and its circuits.
class Lane : Immovable {
 public:
  // Takes our endpoints to the peer's Fabric::accept(), and returns the peer's.
  using Exchange = std::function<Endpoints(const Endpoints&)>;

  virtual ~Lane() = default;

  // Connects on first use. Waits on the circuit end when `health` fails.
  virtual Circuit& circuit(int pe, unsigned rails, const Health& health,
                           const Exchange& exchange) = 0;

  // While set, requests are chained and the NIC is told once for many.
  virtual void set_batching(bool batching) = 0;
};

// Work that a conduit finishes later, in Fabric::poll(). It always finishes, after a cut too.
struct Step {
  bool pending = false;
  bool failed = false;
};

// A place that a lease opens, on one rail.
struct LentPlace {
  uint64_t address = 0;
  RemoteKey key{};
  uint32_t rail = 0;
};

class Conduit : public Channel {
 public:
  virtual Endpoints endpoints() const = 0;

  // Does nothing the second time, so both ends may start at once.
  virtual void connect(const Endpoints& peer) = 0;

  // Like cut(), but fails every step at once. For a PE that will not poll again.
  virtual void abort() noexcept = 0;

  virtual unsigned rails() const = 0;

  // The most that one read() or write() moves.
  virtual size_t max_transfer() const = 0;

  // At most 2 * settings.staging_depth steps, leases' included, are pending in a fabric.
  virtual void read(std::span<std::byte> to, const Region& region, const LentPlace& from,
                    Step& step) noexcept = 0;
  // The notice travels with the data, and reaches the peer's Receiver::noticed().
  virtual void write(const LentPlace& to, std::span<const std::byte> from, const Region& region,
                     uint32_t notice, Step& step) noexcept = 0;
};

enum class Right : uint8_t { read, write };

// A remote key for one range and one right, derived from a region that has no remote rights of its
// own. One object serves one loan after another. Destroying it kills the key.
class Lease : Immovable {
 public:
  virtual ~Lease() = default;

  // Throws if there is no key to be had. The peer may be told of the place once ready().
  virtual LentPlace grant(Conduit& conduit, unsigned rail, std::shared_ptr<const Region> parent,
                          std::span<std::byte> range, Right right) = 0;
  virtual bool ready() const = 0;

  // Starts or continues the revocation, and returns whether the key is dead. It cannot fail,
  // allocates nothing, and leaves the parent alone. Without a loan it returns true.
  virtual bool revoke() noexcept = 0;
};

// A connection on the first rail that only shows whether the network leads to its other end.
class Sounding : Immovable {
 public:
  virtual ~Sounding() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void connect(const Endpoint& peer) = 0;

  // Throws unless the peer's NIC acknowledges an empty write.
  virtual void sound() = 0;
};

struct CircuitFailure {
  const Health* peer;
  std::string cause;
};

// PEs can connect when their networks are equal and not `none`.
enum class Network : uint8_t { none, infiniband, roce };

struct Abilities {
  Network network = Network::none;
  uint8_t rails = 0;
  bool atomics = false;
};

// What must suit the other end of a connection.
struct PortFacts {
  std::string name;     // "mlx5_0:1"
  std::string kind;     // "RoCE v2 over IPv4"
  std::string address;  // "GID 3 (192.0.2.1)"
  unsigned mtu;
};

// Any thread may register memory or open a lane. The rest belongs to whoever drives the channels.
// Whatever a fabric made ends before it does: leases first, then conduits and lanes, then regions.
class Fabric : Immovable {
 public:
  virtual ~Fabric() = default;

  virtual Abilities abilities() const = 0;
  virtual bool pages_on_demand() const = 0;
  // False if the program may fork, on a kernel where a pinned private page then parts from the NIC.
  virtual bool can_pin_private_pages() const = 0;
  // If not, each lease pins its range a second time.
  virtual bool lends_by_window() const = 0;
  virtual std::string describe() const = 0;
  virtual PortFacts first_port() const = 0;

  // Throws with the limit, the need and the cure.
  virtual std::shared_ptr<const Region> register_memory(std::span<std::byte> range, Access access,
                                                        Paging paging) = 0;

  // By `dma_buf`, which starts at the page of `range`; or with none by a peer memory module.
  virtual std::shared_ptr<const Region> register_gpu_memory(std::span<std::byte> range,
                                                            Access access,
                                                            const Descriptor& dma_buf) = 0;

  // `bounce_size` is a wish: the ring shrinks to what can be pinned.
  virtual std::unique_ptr<Lane> open_lane(const Registry& registry, Progress& progress,
                                          size_t bounce_size) = 0;

  // Makes the passive end of `pe`'s circuit. It lasts until cut_circuits_from(pe).
  virtual Endpoints accept(int pe, const Endpoints& peer) = 0;
  virtual void cut_circuits_from(int pe) noexcept = 0;

  virtual std::unique_ptr<Conduit> open_conduit(unsigned rails) = 0;
  virtual std::unique_ptr<Lease> make_lease() = 0;
  virtual std::unique_ptr<Sounding> open_sounding() = 0;

  // Finishes steps and delivers messages; returns whether there were any. Throws if a NIC failed.
  virtual bool poll() = 0;

  // Call it about once a second. Circuits that are in use report their failures themselves.
  virtual std::vector<CircuitFailure> find_failed_circuits() = 0;

  // Makes the next completion wake a sleeper of the poller. Poll once more before sleeping.
  virtual void arm() = 0;
};

// Opens the nearest usable NICs. Throws with the reason why there are none.
std::unique_ptr<Fabric> open_fabric(const Settings& settings, Counters& counters, Poller& poller);

// Whether this host has a device at all, usable or not.
bool has_rdma_device();

// Each device with its features or the reason why it is unusable, in lines for people.
std::string describe_devices(const Settings& settings);

}  // namespace transom
