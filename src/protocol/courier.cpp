#include "protocol/courier.h"

#include <algorithm>

namespace transom {

Courier::Courier(Messenger& messenger, Peer& peer, Link& link)
    : messenger_(messenger),
      engine_(messenger.engine()),
      peer_(peer),
      link_(link),
      refusals_seen_(link.refusal_count()) {}

// The thread that freed our last buffer may not be done with the ledger.
Courier::~Courier() { const std::lock_guard lock(engine_); }

template <class Room>
std::unique_lock<Engine> Courier::lock_with(Room&& has_room) {
  for (Backoff backoff(engine_);; backoff.pause(awaited())) {
    std::unique_lock lock(engine_);
    if (peer_.health().failed()) break;
    if (has_room()) return lock;
    link_.flush();
  }
  give_up();
}

void Courier::request(Header header, std::span<const std::byte> payload,
                      std::span<std::byte> result, Urgency urgency) {
  const auto lock = lock_with([&] { return link_.has_room(); });
  const bool all_answered = link_.answered() >= last_request_;
  const bool to_gpu = header.segment == SegmentId::gpu;
  const bool gpu_answered = to_gpu && link_.answered() >= last_to_gpu_;
  if (all_answered || gpu_answered) take_refusals();
  last_request_ = link_.request(header, payload, result);
  if (all_answered) first_request_ = last_request_;
  if (gpu_answered) first_to_gpu_ = last_request_;
  if (to_gpu) last_to_gpu_ = last_request_;
  if (!result.empty()) last_result_ = last_request_;
  if (payload.size() > Link::copy_limit) {
    last_source_ = link_.end();
    if (urgency == Urgency::soon) urgency = Urgency::now;
  }
  messenger_.dispatch(peer_, link_, urgency);
  if (header.kind != Kind::call) messenger_.counters().add(Counter::messages);
}

void Courier::put(Address to, std::span<const std::byte> data, Urgency urgency) {
  const bool lone = puts_since_drain_++ == 0 && drains_each_put_;
  for (size_t done = 0; done < data.size(); done += max_payload) {
    Header header = request_header(Kind::put, to + done);
    header.wants_reply = lone ? 1 : 0;
    request(header, data.subspan(done, std::min(max_payload, data.size() - done)), {}, urgency);
  }
}

void Courier::get(std::span<std::byte> to, Address from, Urgency urgency) {
  const size_t most = from.segment == SegmentId::gpu ? max_gpu_get : max_payload;
  for (size_t done = 0; done < to.size(); done += most) {
    const uint64_t size = std::min(most, to.size() - done);
    Header header = request_header(Kind::get, from + done);
    header.wants_reply = 1;
    request(header, bytes_of(size), to.subspan(done, size), urgency);
  }
}

void Courier::atomic(Address word, const Atomic& atomic, void* old, Urgency urgency) {
  const AtomicBody body{atomic.operand, atomic.compare, static_cast<uint32_t>(atomic.op),
                        atomic.width};
  Header header = request_header(Kind::atomic, word);
  header.wants_reply = old != nullptr ? 1 : 0;
  request(header, bytes_of(body),
          {static_cast<std::byte*>(old), old != nullptr ? atomic.width : 0U}, urgency);
}

void Courier::transfer(bool put, std::span<std::byte> local, Address remote) {
  RendezvousOrigin& rendezvous = messenger_.rendezvous();
  const auto lock = lock_with([&] { return rendezvous.has_room(); });
  rendezvous.start({&peer_, &ledger_, put, local, remote});
  engine_.remind();
}

void Courier::dispatch() {
  const std::lock_guard lock(engine_);
  link_.flush();
}

void Courier::call(std::span<const std::byte> call, std::span<std::byte> result) {
  request({.kind = Kind::call, .wants_reply = 1}, call, result, Urgency::now);
  wait_until(
      engine_, [&] { return link_.answered() >= last_result_ || peer_.health().failed(); },
      awaited());
  if (peer_.health().failed()) give_up();
}

void Courier::start_drain(Completion completion) {
  const bool settled = completion == Completion::remote
                           ? link_.answered() >= last_request_
                           : link_.answered() >= last_result_ && link_.sent() >= last_source_;
  if (settled) return;
  {
    const std::lock_guard lock(engine_);
    if (completion == Completion::local || link_.last_asked() >= last_request_) {
      return link_.flush();
    }
  }
  FirstError().attempt(
      [&] { request({.kind = Kind::flush, .wants_reply = 1}, {}, {}, Urgency::now); });
}

void Courier::await_drain(Completion completion) {
  const bool remote = completion == Completion::remote;
  const Link::Ticket ticket = remote ? last_request_ : last_result_;
  const std::atomic<uint64_t>& bytes = remote ? ledger_.unfinished : ledger_.holding_buffer;
  wait_until(
      engine_,
      [&] {
        return (link_.answered() >= ticket && link_.sent() >= last_source_ && bytes == 0) ||
               peer_.health().failed();
      },
      awaited());
  if (peer_.health().failed()) give_up();
  if (remote) drains_each_put_ = std::exchange(puts_since_drain_, 0) == 1;
  if (link_.refusal_count() != refusals_seen_) [[unlikely]] {
    const std::lock_guard lock(engine_);
    take_refusals();
  }
  if (!ledger_.refused) return;
  // Whatever else we started must end before the caller hears of the refusal.
  if (!remote) {
    start_drain(Completion::remote);
    return await_drain(Completion::remote);
  }
  const std::lock_guard lock(engine_);
  ledger_.refused = false;
  fail(ledger_.cause);
}

// Other contexts share the link, and theirs are not ours.
void Courier::take_refusals() {
  for (const Link::Refusal& refusal : link_.refusals().subspan(refusals_seen_)) {
    // A barrier leaves a request unanswered, which must not draw another context's failed copy.
    const bool of_gpu = refusal.status == Status::copy_failed;
    if (refusal.first <= (of_gpu ? last_to_gpu_ : last_request_) &&
        refusal.last >= (of_gpu ? first_to_gpu_ : first_request_)) {
      ledger_.refuse(explain_refusal(peer_, refusal.status));
    }
  }
  refusals_seen_ = link_.refusals().size();
}

void Courier::give_up() {
  wait_until(
      engine_, [&] { return ledger_.unfinished == 0; },
      [this] { return concat("the NIC to revoke the keys of ", peer_.name()); });
  // The thread that found the failure may still be inside the link.
  const std::lock_guard lock(engine_);
  fail(peer_.health().cause());
}

}  // namespace transom
