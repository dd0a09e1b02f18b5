#include "route/survival.h"

#include "route/connector.h"

namespace transom {

using namespace std::chrono_literals;

// A PE that was cut off sees its connections close, and would accuse the PEs that live. By then it
// has called another PE and learnt the truth, or all have stopped listening to it.
constexpr auto ripening_time = 250ms;

Survival::Survival(const Directory& directory, Engine& engine, Connector& connector)
    : directory_(directory), engine_(engine), connector_(connector) {}

Survival::~Survival() = default;

void Survival::opt_in() {
  const std::lock_guard lock(engine_);
  if (active()) return;
  failed_ = std::vector<std::atomic<bool>>(directory_.pes());
  ticker_ = std::make_unique<Ticker>(engine_.poller(), [this] { spread_ripe_news(); });
  connector_.messenger().outlive_peers();
  active_.store(true, std::memory_order_release);
}

std::vector<int> Survival::failed_pes() const {
  std::vector<int> pes;
  if (!any_failed()) return pes;
  const std::lock_guard lock(engine_);
  for (const auto& [pe, due] : news_) pes.push_back(pe);
  return pes;
}

void Survival::throw_cause(int pe) const { fail(connector_.peer(pe).health().cause()); }

void Survival::cut_off(int pe) {
  {
    const std::lock_guard lock(engine_);
    condemn(connector_.find(pe),
            concat(directory_.name_of(pe), " was cut off by PE ", directory_.pe()));
  }
  await_revocation(pe);
}

bool Survival::await_revocation(int pe) {
  Peer& peer = connector_.peer(pe);
  if (!peer.health().failed()) return false;
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        return !connector_.messenger().lends_to(peer);
      },
      [&] { return concat("the NIC to revoke the keys of ", peer.name()); });
  return true;
}

void Survival::condemn(Peer& peer, const std::string& cause) {
  peer.fail(cause);
  spread(peer.pe());
}

void Survival::bereaved(Peer& peer) {
  if (!active()) return;
  news_[peer.pe()] = Clock::now() + ripening_time;
  failed_[peer.pe()] = true;
  any_failed_.store(true, std::memory_order_release);
  ticker_->set_interval(ripening_time / 5);
  if (connector_.messenger().leaving()) return;
  // A dismissal is lost behind unsent data, or unread if a send meets the closed socket first.
  if (peer.hung_up()) connector_.inquire_after(peer);
  if (successor() != directory_.pe()) connector_.start_calling(connector_.find(successor()));
}

void Survival::spread_ripe_news() {
  bool more = false;
  for (const auto& [pe, due] : news_) {
    if (due && *due <= Clock::now()) spread(pe);
  }
  for (const auto& [pe, due] : news_) more |= due.has_value();
  if (!more) ticker_->set_interval({});
}

void Survival::spread(int pe) {
  const auto news = news_.find(pe);
  if (news == news_.end() || !std::exchange(news->second, std::nullopt)) return;
  const Note note{.topic = Note::Topic::failed, .subject = static_cast<uint64_t>(pe)};
  for (auto& [other, peer] : connector_.messenger().peers()) {
    send_note(peer, note, connector_.find(pe).health().cause());
  }
}

// It may have been beyond a gap of the ring when the news went round.
void Survival::connected(Peer& peer) {
  for (const auto& [pe, due] : news_) {
    if (due) continue;
    send_note(peer, {.topic = Note::Topic::failed, .subject = static_cast<uint64_t>(pe)},
              connector_.find(pe).health().cause());
  }
}

void Survival::take(const Note& note, const std::string& text) {
  if (note.topic == Note::Topic::token) {
    has_token_ = true;
    return;
  }
  const auto pe = static_cast<int>(note.subject);
  if (note.subject >= static_cast<uint64_t>(directory_.pes()) || pe == directory_.pe()) {
    fail("it tells of the failure of PE ", note.subject, ", which cannot be");
  }
  connector_.messenger().report_loss(text);
  condemn(connector_.find(pe), text);
}

int Survival::successor() const {
  int pe = directory_.pe();
  do {
    pe = (pe + 1) % directory_.pes();
  } while (pe != directory_.pe() && failed_[pe]);
  return pe;
}

// The first living PE starts a token, and each passes it on once it is here. The last one's goodbye
// then releases its peers, and theirs the rest.
void Survival::call_roll() {
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        return connector_.messenger().heard_goodbye() || pass_token();
      },
      [] { return std::string("the other PEs that live to call it too"); });
}

// Returns whether the token has gone round. It goes again to whoever follows a PE that fails.
bool Survival::pass_token() {
  int first = 0;
  while (first < directory_.pe() && failed_[first]) ++first;
  if (!has_token_ && first != directory_.pe()) return false;
  if (successor() <= directory_.pe()) return true;
  Peer& next = connector_.find(successor());
  if (next.control() != nullptr && std::exchange(token_passed_to_, next.pe()) != next.pe()) {
    send_note(next, {Note::Topic::token});
  }
  return false;
}

bool Survival::released() const {
  const std::lock_guard lock(engine_);
  return connector_.messenger().heard_goodbye();
}

}  // namespace transom
