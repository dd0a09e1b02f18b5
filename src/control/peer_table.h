// A PE's peers and the workers that carry their messages. The engine calls poll(), which polls the
// sockets and the NIC and advances every rendezvous. It also decides what the loss of a peer means
// for the job. The caller holds the engine's lock, unless it says otherwise.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "bootstrap/host_map.h"
#include "control/control_plane.h"
#include "control/job_state.h"
#include "progress/engine.h"
#include "protocol/gpu_staging.h"
#include "protocol/rendezvous.h"

namespace transom {

// How long a call to a peer has gone on.
struct CallTime {
  Clock::time_point since = Clock::now();
  bool was_mentioned = false;
};

class PeerTable final : public ProgressEngine::Duties, public PeerOwner {
 public:
  struct Listeners {
    // On the progress thread, without the lock, once: the first failure that ends this PE.
    std::function<void(const std::string&)> job_failed;
    std::function<void(Peer&)> peer_failed;
    // It is cut off but has not been told, until give_up_on() says whose fault that was.
    std::function<void(Peer&)> peer_suspected;
    // Its goodbye is late, and only a socket can tell whether it is still there.
    std::function<void(Peer&)> peer_is_late;
    std::function<void(const Header&, std::span<const std::byte>)> tunnelled;
    // Returns whether it wants to be called again in a second.
    std::function<bool()> going_to_sleep;
    // Nobody will serve callers any more, so they are to be refused and not left waiting.
    std::function<void()> this_pe_failed;
  };

  PeerTable(const HostMap& host_map, Networks& networks, ProgressEngine& engine,
            ControlPlane& control, JobState& job, const StreamResources& streams,
            Listeners listeners);

  // Whether or not it is connected. This PE is a peer too.
  Peer& find(int pe);
  std::map<int, Peer>& used() { return peers_; }

  Rendezvous& rendezvous() override { return *rendezvous_; }
  // Whether a rendezvous still holds a slot, and so perhaps a key, for `peer`; or the copier has
  // work of its.
  bool serves(const Peer& peer) const {
    return (rendezvous_ && rendezvous_->serves(peer)) ||
           (gpu_staging_ && gpu_staging_->serves(peer.pe()));
  }

  // These two are called without the lock: before the GPU heap has a size, and at the PE's end.
  void open_gpu_staging(Gpu& gpu);
  void drain_copier();

  // From now on the loss of a peer is not reported; only this PE's own failure is.
  void outlive_peers() { outlives_peers_ = true; }

  // Cuts a peer off, and tells it so. This reports nothing.
  void evict(Peer& peer, const std::string& cause) noexcept;
  // The same for a connection that has failed, which ends a job that does not outlive its peers. A
  // local fault fails this PE instead, so that it does not evict one that is healthy.
  void lose(Peer& peer, const std::string& cause, Fault fault) noexcept override;
  void give_up_on(Peer& peer, const std::string& whole_cause, Fault fault) noexcept;
  // The same for a call that did not get through.
  void give_up_calling(Peer& peer, const std::string& why, bool lacks_socket) noexcept;
  void mention_if_overdue(const Peer& peer, CallTime& time) const;
  // `peer` has given this PE up.
  void evicted_by(Peer& peer, const std::string& why) noexcept;

  // These end the job, or this PE: always; and unless it outlives its peers.
  void report(const std::string& cause) noexcept;
  void report_loss(const std::string& cause) noexcept;

  // Whether this PE can serve nobody any more. It needs no lock.
  bool broken() const { return own_health_.failed(); }
  bool heard_goodbye() const { return goodbyes_ > 0; }

  // Without the lock: says goodbye to every peer, and serves them until they have all said it too.
  // Only then may connections close: until then a peer may be waiting for our NIC's
  // acknowledgement.
  void leave();
  // Without the lock: from now on a peer that goes away is no failure. Throws Interrupted if one
  // has been reported, since its handler is then at work.
  void finish();

  bool poll(bool thorough) noexcept override;
  std::optional<Clock::duration> prepare_to_sleep() noexcept override;

 private:
  void take_control(Peer& peer, std::span<const std::byte> message) override {
    control_.receive(peer, message);
  }
  void take_tunnelled(const Header& header, std::span<const std::byte> payload) override {
    listeners_.tunnelled(header, payload);
  }
  void expect_traffic() override { engine_.start_polling(); }
  GpuStaging* gpu_staging() override { return gpu_staging_.get(); }
  bool has_left(const Peer& peer) const {
    return job_.has_said_goodbye() && (peer.said_goodbye || !peer.is_watched);
  }
  void close(Peer& peer, const std::string& cause, ControlKind last_message) noexcept;
  void stop_serving(Peer& peer) noexcept;
  void tell_listener(const std::function<void(Peer&)>& listener, Peer& peer) noexcept;
  void fail_this_pe(const std::string& cause) noexcept;
  bool exchange_goodbyes(bool is_late, std::vector<int>& staying);

  const HostMap& host_map_;
  const Networks& networks_;
  ProgressEngine& engine_;
  ControlPlane& control_;
  JobState& job_;
  const StreamResources& streams_;
  Listeners listeners_;
  Worker& socket_worker_;
  Worker* nic_worker_;
  std::map<int, Peer> peers_;  // only those that were used
  std::unique_ptr<Rendezvous> rendezvous_;
  std::unique_ptr<GpuStaging> gpu_staging_;
  unsigned goodbyes_ = 0;
  bool outlives_peers_ = false;
  std::optional<std::string> reported_;
  Health own_health_;
};

}  // namespace transom
