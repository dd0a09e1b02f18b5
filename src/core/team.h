// An ordered set of PEs that can synchronise and agree, and the registry of a PE's teams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/owned.h"

namespace transom {

class Context;
class Node;

// One thread at a time may be in a team's collectives; any number may ask it questions.
class Team : Immovable {
 public:
  static constexpr size_t max_agreement = 6;

  int size() const;
  int rank() const;
  int world_pe(int rank) const;
  int rank_of(int world_pe) const;  // -1 for a PE outside the team

  // Waits for every member. It makes plain stores visible, but completes no context's work.
  void sync();

  // Leaves in each of at most max_agreement values the largest that any member gave, and
  // synchronises as sync() does. The complement of a value yields its minimum.
  void agree_on_max(std::span<uint64_t> values);
};

class Teams : Immovable {
 public:
  // The control segment's initial size.
  static size_t control_size();

  // Local, and both ways: no PE waits for another. It ends before its context and node do.
  Teams(Node& node, Context& context);
  ~Teams();

  Team& world();
  Team& shared();

  // The live team that a split made at this address, if there is one. It takes no lock.
  Team* find(const void* handle) const;
};

}  // namespace transom
