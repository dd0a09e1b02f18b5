// One context's operations to one peer that the mapped route cannot serve. It sends each by the
// direct or the assisted route, and keeps fences across the two.
#pragma once

#include <optional>

#include "protocol/courier.h"
#include "route/context.h"
#include "route/node_parts.h"

namespace transom {

class Path : Immovable {
 public:
  Path(Node::Parts& node, Context& context, int pe);

  void put(Address to, std::span<const std::byte> data, Mode mode, Urgency urgency);
  void get(std::span<std::byte> to, Address from, Mode mode, Urgency urgency);
  void atomic(Address word, const Atomic& atomic, void* old, Mode mode, Urgency urgency);

  // The front of `size` bytes, as far as one route serves it.
  struct Stretch {
    size_t size;
    bool direct;
  };
  Stretch stretch_at(Address address, size_t size);

  // Whether the peer's NIC is the executor of such an atomic, for every PE of the job.
  bool nic_executes(Address word, const Atomic& atomic);

  // Right after a put to `address`: opens it if more of the kind can skip this class. It closes at
  // the next fence or drain.
  Shortcut& open_shortcut(Address address);
  void close_shortcut() { shortcut_.close(); }

  // Costs nothing yet: the next operation decides whether it must wait.
  void fence();

  // Sends the messages that are held back.
  void dispatch();

  // In two halves, so that one round trip serves many peers. Only the second throws.
  void start_drain(Completion completion);
  void await_drain(Completion completion);
  void drain(Completion completion);

  // If `work` throws, first waits until nothing that it started uses a buffer.
  template <class Work>
  void leaving_buffers_safe(Work&& work) {
    try {
      work();
    } catch (...) {
      FirstError().attempt([&] { drain(Completion::remote); });
      throw;
    }
  }

  int pe() const { return peer_.pe(); }

  // Whether the mapped route reaches the peer too, and so could overtake this path.
  bool neighbour() const { return neighbour_; }

  // For the context.
  bool listed = false;
  Owed owed = Owed::nothing;
  uint64_t fences_seen = 0;
  bool shortcut_listed = false;

 private:
  // Operations keep their order within the first two, and in no other case.
  enum Way : uint8_t { direct = 1, message = 2, rendezvous = 4 };

  template <class Direct, class Assisted>
  void split(Address remote, size_t size, Direct&& directly, Assisted&& assisted);
  template <class Work>
  void on_circuit(Work&& work);
  Circuit& circuit();
  bool has_circuit();
  Courier& courier();
  const Piece& piece_at(Address address);
  void enter(Way way);
  bool wants_rendezvous(size_t size) const;

  Node::Parts& node_;
  Context& context_;
  Peer& peer_;
  bool verbs_;
  bool neighbour_;
  uint8_t outstanding_ = 0;   // the ways with work that is not known to be done
  uint8_t before_fence_ = 0;  // those of them that later work must follow
  bool circuit_fenced_ = true;
  bool circuit_tried_ = false;

  Shortcut shortcut_;
  Piece latest_piece_;
  std::vector<Piece> pieces_;
  uint64_t releases_seen_ = 0;
  Circuit* circuit_ = nullptr;
  std::optional<Courier> courier_;
};

}  // namespace transom
