#include "route/path.h"

#include <algorithm>

namespace transom {

Path::Path(Node::Parts& node, Context& context, int pe)
    : node_(node),
      context_(context),
      peer_(node.connector.peer(pe)),
      verbs_(node.networks.carrier(pe) == Carrier::verbs),
      neighbour_(node.census.directory.share_memory(node.census.directory.pe(), pe)) {}

inline const Piece& Path::piece_at(Address address) {
  if (const uint64_t releases = node_.connector.releases(); releases != releases_seen_)
      [[unlikely]] {
    releases_seen_ = releases;
    shortcut_.close();
    latest_piece_ = {};
    pieces_.clear();
  }
  if (latest_piece_.contains(address)) [[likely]] {
    return latest_piece_;
  }
  auto known = std::find_if(pieces_.begin(), pieces_.end(),
                            [&](const Piece& piece) { return piece.contains(address); });
  if (known == pieces_.end()) known = pieces_.insert(known, node_.connector.piece(peer_, address));
  return latest_piece_ = *known;
}

inline void Path::enter(Way way) {
  if (before_fence_ != 0 && (before_fence_ != way || way == rendezvous)) [[unlikely]] {
    drain(Completion::remote);
  }
  outstanding_ |= way;
}

inline Circuit& Path::circuit() {
  if (circuit_ == nullptr) [[unlikely]] {
    circuit_ = &node_.connector.circuit(peer_, context_.lane());
  }
  return *circuit_;
}

// Lanes and queue pairs are pinned, so a memlock limit can leave a context or a peer without.
inline bool Path::has_circuit() {
  if (circuit_ != nullptr) [[likely]] {
    return true;
  }
  if (std::exchange(circuit_tried_, true)) return false;
  try {
    circuit();
  } catch (const Error& error) {
    peer_.health().check();
    node_.herald.notify(Purpose::queue_notice,
                        concat("a context without a queue pair of its own sends messages, which is "
                               "slower: ",
                               error.what()));
  }
  return circuit_ != nullptr;
}

Courier& Path::courier() {
  if (!courier_)
    courier_.emplace(node_.connector.messenger(), peer_, node_.connector.data_link(peer_));
  return *courier_;
}

// A circuit that fails takes the peer with it, for every context.
template <class Work>
void Path::on_circuit(Work&& work) {
  Circuit& circuit = this->circuit();
  try {
    if (!std::exchange(circuit_fenced_, true)) circuit.fence();
    work(circuit);
  } catch (const Error& error) {
    const std::lock_guard lock(node_.engine);
    peer_.fail(concat("lost ", peer_.name(), ": ", error.what()));
    fail(peer_.health().cause());
  }
}

// Calls one of the two for each part of the range, with its distance from the start and its size.
template <class Direct, class Assisted>
void Path::split(Address remote, size_t size, Direct&& directly, Assisted&& assisted) {
  if (!verbs_) return assisted(0, size);
  peer_.health().check();
  for (size_t done = 0, count = 0; done < size; done += count) {
    const uint64_t offset = remote.offset + done;
    const Piece& piece = piece_at(remote + done);
    count = std::min(size - done, piece.end - offset);
    if (piece.direct == 0 || !has_circuit()) {
      assisted(done, count);
      continue;
    }
    enter(direct);
    on_circuit([&](Circuit& circuit) {
      directly(circuit, piece.place + (offset - piece.begin), done, count);
    });
  }
}

Path::Stretch Path::stretch_at(Address address, size_t size) {
  if (!verbs_) return {size, false};
  peer_.health().check();
  const Piece& piece = piece_at(address);
  return {std::min(size, piece.end - address.offset), piece.direct != 0 && has_circuit()};
}

bool Path::wants_rendezvous(size_t size) const {
  return verbs_ && node_.settings.rendezvous != RendezvousScheme::copy &&
         size >= node_.settings.rendezvous_threshold;
}

void Path::put(Address to, std::span<const std::byte> data, Mode mode, Urgency urgency) {
  bool source_in_use = false;
  split(
      to, data.size(),
      [&](Circuit& circuit, const RemotePlace& place, size_t start, size_t size) {
        circuit.write(place, &data[start], size, mode);
        if (to.segment == SegmentId::gpu) circuit.flush_by_reading(place);
      },
      [&](size_t start, size_t size) {
        if (wants_rendezvous(size)) {
          enter(rendezvous);
          courier().transfer(true, {const_cast<std::byte*>(&data[start]), size}, to + start);
        } else {
          enter(message);
          courier().put(to + start, data.subspan(start, size), urgency);
        }
        source_in_use |= size > Link::copy_limit || wants_rendezvous(size);
      });
  if (source_in_use && mode == Mode::blocking) drain(Completion::local);
}

void Path::get(std::span<std::byte> to, Address from, Mode mode, Urgency urgency) {
  bool awaited = false;
  split(
      from, to.size(),
      [&](Circuit& circuit, const RemotePlace& place, size_t start, size_t size) {
        circuit.read(&to[start], place, size, mode);
      },
      [&](size_t start, size_t size) {
        if (wants_rendezvous(size)) {
          enter(rendezvous);
          courier().transfer(false, to.subspan(start, size), from + start);
        } else {
          enter(message);
          courier().get(to.subspan(start, size), from + start, urgency);
        }
        awaited = true;
      });
  if (awaited && mode == Mode::blocking) drain(Completion::local);
}

bool Path::nic_executes(Address word, const Atomic& atomic) {
  return atomic.width == sizeof(uint64_t) && node_.networks.nic_atomics() &&
         piece_at(word).direct != 0;
}

void Path::atomic(Address word, const Atomic& atomic, void* old, Mode mode, Urgency urgency) {
  if (nic_executes(word, atomic)) {
    peer_.health().check();
    const Piece& piece = piece_at(word);
    if (!has_circuit()) {
      fail("this context has no queue pair to ", peer_.name(), ", whose NIC executes the job's ",
           "64-bit atomics; raise ulimit -l, use fewer contexts, or set TRANSOM_ATOMICS=cpu");
    }
    enter(direct);
    on_circuit([&](Circuit& circuit) {
      circuit.atomic(piece.place + (word.offset - piece.begin), atomic, old, mode);
    });
    return;
  }
  enter(message);
  courier().atomic(word, atomic, old, urgency);
  if (old != nullptr && mode == Mode::blocking) drain(Completion::local);
}

Shortcut& Path::open_shortcut(Address address) {
  const Piece& piece = latest_piece_;
  if (circuit_ == nullptr || !circuit_fenced_ || (outstanding_ & direct) == 0 ||
      (before_fence_ & ~direct) != 0 || !piece.contains(address) || piece.direct == 0) {
    return shortcut_;
  }
  const size_t size = piece.end - piece.begin;
  const size_t most = std::min(circuit_->inline_limit(), size);
  const auto base = reinterpret_cast<uintptr_t>(node_.memory[piece.segment].base());
  return shortcut_ = {base + piece.begin, size - most + 1, most, circuit_, piece.place};
}

void Path::fence() {
  shortcut_.close();
  before_fence_ = outstanding_;
  if ((outstanding_ & direct) != 0) circuit_fenced_ = false;
}

void Path::dispatch() {
  if ((outstanding_ & message) != 0 && courier_) courier_->dispatch();
}

void Path::start_drain(Completion completion) {
  if ((outstanding_ & direct) != 0 && circuit_ != nullptr) circuit_->start_drain(completion);
  if ((outstanding_ & message) != 0 && courier_) courier_->start_drain(completion);
}

void Path::await_drain(Completion completion) {
  shortcut_.close();
  const uint8_t ways = outstanding_;
  if (completion == Completion::remote) {
    outstanding_ = before_fence_ = 0;
    circuit_fenced_ = true;
  }
  // Both are awaited before either throws, so that every buffer is safe by then.
  FirstError errors;
  if ((ways & direct) != 0 && circuit_ != nullptr) {
    errors.attempt([&] { on_circuit([&](Circuit& circuit) { circuit.await_drain(completion); }); });
  }
  if ((ways & ~direct) != 0 && courier_) errors.attempt([&] { courier_->await_drain(completion); });
  errors.rethrow();
}

void Path::drain(Completion completion) {
  start_drain(completion);
  await_drain(completion);
}

}  // namespace transom
