// A PE's peers and all its work by message, as the engine drives them.
#pragma once

#include <map>

#include "protocol/engine.h"
#include "protocol/rendezvous_origin.h"
#include "protocol/rendezvous_target.h"

namespace transom {

// When requests leave.
enum class Urgency : uint8_t {
  now,
  soon,   // now, unless they are part of a stream
  later,  // with the next that leave, or at the deadline
};

// The caller holds the engine's lock, unless it says otherwise.
class Messenger final : public Engine::Duties, Immovable {
 public:
  // The layer that sets up connections.
  class Owner {
   public:
    virtual void answer_call(Peer& peer, std::span<const std::byte> call,
                             std::span<std::byte> result) = 0;
    virtual void take_note(Peer& peer, std::span<const std::byte> note) = 0;
    virtual void bereaved(Peer& peer) noexcept = 0;
    // Returns whether it wants to be called again in a while.
    virtual bool tidy() = 0;
    // Nobody will serve callers any more, so they are to be refused and not left waiting.
    virtual void stop_listening() noexcept = 0;

   protected:
    ~Owner() = default;
  };

  struct Rendezvous {
    Rendezvous(Fabric& fabric, const Registry& registry, const SymmetricMemory& memory,
               const Settings& settings, Counters& counters)
        : origin(fabric, registry, settings, counters),
          target(fabric, memory, settings, counters) {}

    RendezvousOrigin origin;
    RendezvousTarget target;
  };

  // Both `fabric` and `rendezvous` are null without a NIC. `on_failure` runs on the service thread.
  Messenger(Engine& engine, Owner& owner, const SymmetricMemory& memory, const Settings& settings,
            Counters& counters, Fabric* fabric, std::unique_ptr<Rendezvous> rendezvous,
            std::function<void(const std::string&)> on_failure);

  Engine& engine() { return engine_; }
  Counters& counters() { return counters_; }
  RendezvousOrigin& rendezvous() { return rendezvous_->origin; }

  Peer& find_or_add(int pe, const std::string& name);

  std::map<int, Peer>& peers() { return peers_; }

  // Whether a rendezvous still holds a slot, and so perhaps a key, for `peer`.
  bool lends_to(const Peer& peer) const;

  // Before the GPU heap has a size.
  void open_gpu_port(Gpu& gpu);

  // Sends the requests that wait in `link`, or sees to it that they leave in time.
  void dispatch(Peer& peer, Link& link, Urgency urgency);

  // From now on a peer that goes away is no failure of the job's.
  void expect_departures() { departures_expected_ = true; }

  // The same without the lock, before the messenger ends. Throws Interrupted if a failure has been
  // reported: its handler is then at work.
  void stop_reporting();

  // From now on the loss of a peer is not reported; only this PE's own failure is.
  void outlive_peers() { outlives_peers_ = true; }

  // These tell the failure handler, once.
  void report(const std::string& cause) noexcept;
  void report_loss(const std::string& cause) noexcept;

  // For a failure of this PE's own that would next fail a peer. Among survivors that would cut a
  // healthy PE off, so there it is this one that goes.
  void take_blame(const std::string& cause) noexcept;

  // `peer` has given this PE up.
  void dismissed_by(Peer& peer, const std::string& why) noexcept;

  // Whether this PE can serve nobody any more. It needs no lock.
  bool broken() const { return health_.failed(); }

  bool leaving() const { return leaving_; }
  bool heard_goodbye() const { return heard_goodbye_; }

  // Without the lock: says goodbye to every peer, and serves them until they have all said it too.
  // Only then may connections close: until then a peer may be waiting for our NIC's
  // acknowledgement. Throws if a failure has been reported.
  void leave();

  bool poll(bool thorough) noexcept override;
  std::optional<Clock::duration> prepare_to_sleep() noexcept override;

 private:
  friend class Peer;

  bool has_left(const Peer& peer) const { return leaving_ && peer.said_goodbye(); }
  std::vector<int> staying();
  void send_held();
  bool poll_sockets(bool thorough);
  bool advance_rendezvous();
  void break_down(const std::string& cause) noexcept;

  Engine& engine_;
  Owner& owner_;
  const SymmetricMemory& memory_;
  const Settings& settings_;
  Counters& counters_;
  Fabric* fabric_;
  std::function<void(const std::string&)> on_failure_;

  SocketCommons sockets_;
  std::map<int, Peer> peers_;  // only those that were used
  std::unique_ptr<Rendezvous> rendezvous_;
  std::unique_ptr<GpuPort> gpu_port_;
  std::vector<Peer*> holding_;
  unsigned data_sockets_ = 0;
  unsigned turn_ = 0;
  bool leaving_ = false;
  bool departures_expected_ = false;
  bool heard_goodbye_ = false;
  bool outlives_peers_ = false;
  std::optional<std::string> reported_;
  Health health_;
};

}  // namespace transom
