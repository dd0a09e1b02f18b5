#include "control/nic_links.h"

namespace transom {

NicLinks::NicLinks(Networks& networks, Routes& routes, ProgressEngine& engine,
                   ControlPlane& control, PeerTable& peers, Owner owner)
    : networks_(networks),
      routes_(routes),
      engine_(engine),
      control_(control),
      peers_(peers),
      owner_(std::move(owner)) {
  control.handle(ControlKind::connect_messages, [this](ControlRequest& request) {
    if (peers_.broken()) return;  // as in ConnectionManager::accept_socket()
    Peer& peer = peers_.find(request.pe());
    if (peer.failing) {
      request.reply(Verdict::never);
    } else {
      accept(peer, request, false);
      owner_.accepted(peer);
    }
  });
  control.handle(ControlKind::connect_rdma,
                 [this](ControlRequest& request) { accept(request.peer(), request, true); });
  control.handle(ControlKind::disconnect_rdma, [this](ControlRequest& request) {
    close_passive_end(request.peer(), request.subject());
  });
}

MessageStream* NicLinks::stream_to(Peer& peer) {
  if (peer.nic_is_ready()) return peer.nic_stream();
  peer.health().check();
  Link& link = links_[peer.pe()];
  std::exchange(link.error, {}).rethrow();
  if (link.stage == Link::Stage::unused) set_up(peer, link, std::nullopt);
  if (link.stage != Link::Stage::asking) return nullptr;
  if (!calls_.contains(peer.pe())) start_call(peer, link);
  const auto call = calls_.find(peer.pe());
  if (call != calls_.end() && advance(peer, call->second)) calls_.erase(call);
  return nullptr;
}

// Each call takes a descriptor at both ends. One that a stopped PE leaves open holds up no other.
void NicLinks::start_call(Peer& peer, const Link& link) {
  constexpr long most_at_once = 32;
  const auto recently = Clock::now() - std::chrono::milliseconds(250);
  const auto is_recent = [&](const auto& call) { return call.second.time.since > recently; };
  if (std::ranges::count_if(calls_, is_recent) >= most_at_once) return;
  const ConnectionEnd ours{link.address.value_or(ConnectionAddress{}), networks_.rails(peer.pe()),
                           owner_.flush_words()};
  calls_.try_emplace(
      peer.pe(), Call{{control_, peer.pe(), ControlKind::connect_messages, 0, payload_of(ours)}});
  owner_.call_has_begun();
}

bool NicLinks::advance_calls() {
  for (auto call = calls_.begin(); call != calls_.end();) {
    call = advance(peers_.find(call->first), call->second) ? calls_.erase(call) : std::next(call);
  }
  return !calls_.empty();
}

// Returns whether the call is over.
bool NicLinks::advance(Peer& peer, Call& call) {
  if (peer.health().failed()) return true;
  peers_.mention_if_overdue(peer, call.time);
  if (!call.query.step()) return false;
  Link& link = links_[peer.pe()];
  const ControlPayload* reply = call.query.reply();
  if (call.query.verdict() == Verdict::never) {
    peers_.evicted_by(peer, "it refuses a connection");
  } else if (reply == nullptr) {
    peers_.give_up_calling(peer, call.query.failure(), call.query.lacks_socket());
  } else if (call.query.verdict() == Verdict::yes) {
    set_up(peer, link, load_unaligned<ConnectionEnd>(reply->data()));
  } else {
    take_refusal(peer, link, text_of(*reply));
  }
  return true;
}

// Our half would use up a share that another peer can have.
void NicLinks::take_refusal(Peer& peer, Link& link, std::string why) {
  link.stage = Link::Stage::with_driver;
  networks_.driver_thread().post([this, &peer, &link, why = std::move(why)] {
    if (std::exchange(link.made, nullptr)) link.address.reset();
    const std::lock_guard lock(engine_);
    link.stage = Link::Stage::unused;
    link.error.attempt([&] { fail_refused(peer, why); });
  });
}

// Has the driver thread take the next step: make our half, or connect it to `theirs`.
void NicLinks::set_up(Peer& peer, Link& link, std::optional<ConnectionEnd> theirs) {
  link.stage = Link::Stage::with_driver;
  networks_.driver_thread().post([this, &peer, &link, theirs] {
    FirstError error;
    bool succeeded = false;
    error.attempt([&] {
      make_stream(peer, link, theirs);
      succeeded = true;
    });
    const std::lock_guard lock(engine_);
    link.error = error;
    link.stage = succeeded && !theirs ? Link::Stage::asking : Link::Stage::unused;
    if (succeeded && theirs) peer.confirm_nic();
  });
}

ConnectionAddress NicLinks::make_stream(Peer& peer, Link& link,
                                        const std::optional<ConnectionEnd>& theirs) {
  if (!link.address) {
    link.made = peer.make_nic_stream(*networks_.nic_worker(), networks_.rails(peer.pe()));
    link.address = link.made->connection().address();
  }
  if (!theirs || !link.made) return *link.address;
  std::unique_ptr<MessageStream> stream = std::move(link.made);
  try {
    stream->connection().connect(theirs->address, theirs->flush_words);
  } catch (const Error& error) {
    // The peer may have connected to this half already, so no other can take its place.
    const std::lock_guard lock(engine_);
    peers_.lose(peer, error.what(),
                dynamic_cast<const NoRoute*>(&error) != nullptr ? Fault::either : Fault::local);
    throw;
  }
  const std::lock_guard lock(engine_);
  peer.adopt_nic_stream(stream);
  return *link.address;
}

ConnectionAddress NicLinks::make_passive_end(Peer& peer, uint64_t number,
                                             const ConnectionAddress& theirs) {
  Peer::PassiveEnd end;
  if ((number & counted_connection) != 0 && !(end.share = routes_.incoming().take())) {
    fail("it has all the direct connections that it may have");
  }
  end.connection = Peer::make_passive_end(*networks_.nic_worker(), networks_.rails(peer.pe()));
  end.connection->connect(theirs, {});
  const ConnectionAddress address = end.connection->address();
  const std::lock_guard lock(engine_);
  peer.adopt_passive_end(number, end);
  return address;
}

void NicLinks::close_passive_end(Peer& peer, uint64_t number) {
  if (networks_.nic_worker() == nullptr) return;
  networks_.driver_thread().post([this, &peer, number] {
    std::unique_lock lock(engine_);
    const Peer::PassiveEnd end = peer.release_passive_end(number);
    lock.unlock();
  });
}

void NicLinks::accept(Peer& peer, ControlRequest& request, bool passive) {
  const auto theirs =
      value_of<ConnectionEnd>(std::string_view(request.payload()).substr(0, sizeof(ConnectionEnd)));
  if (networks_.nic_worker() == nullptr || theirs.rails != networks_.rails(peer.pe())) {
    request.reply(Verdict::no, "it has no such RDMA rails");
    return;
  }
  engine_.start_polling();
  Link* link = passive ? nullptr : &links_[peer.pe()];
  const auto kept = std::make_shared<ControlRequest>(std::move(request));
  networks_.driver_thread().post([this, &peer, link, theirs, kept] {
    try {
      const ConnectionAddress ours = link != nullptr
                                         ? make_stream(peer, *link, theirs)
                                         : make_passive_end(peer, kept->subject(), theirs.address);
      const std::lock_guard lock(engine_);
      kept->reply(Verdict::yes,
                  payload_of(ConnectionEnd{ours, theirs.rails, owner_.flush_words()}));
    } catch (const std::exception& error) {
      const std::lock_guard lock(engine_);
      kept->reply(Verdict::no, error.what());
    }
  });
}

}  // namespace transom
