// Who talks to whom when a group synchronises. Pure functions of a few numbers: they know no PE
// and no memory, so a simulator can run them for any size of job.
#pragma once

#include <optional>
#include <vector>

namespace transom {

// A two-way connection. Each end has a port, a number that it uses for no other link of the level.
struct SyncLink {
  int peer;
  int port;
  int peer_port;
};

// Everyone in it sends its value to all the others, and all combine the values in one order.
template <class End>
struct Exchange {
  std::vector<End> others;  // in that order
  int place = 0;            // how many of them come before this PE
};

// One PE's part in one level. It takes in its children's values. Then it hands the result to its
// parent and awaits the answer, or else goes through its exchanges. Last, it answers its children.
template <class End>
struct Level {
  std::vector<End> children;
  std::optional<End> parent;
  std::vector<Exchange<End>> exchanges;
};

// One PE's part in one step of a schedule: whom it sends to, and whom it receives from.
struct Hop {
  static constexpr int nobody = -1;

  int to = nobody;
  int from = nobody;
};

// What every member of a group knows of it.
struct Shape {
  int hosts;
  int fullest;  // the most members on one host
};

// A tree over the `count` members of one host; peers are places among them. With several hosts it
// ends at place 0, the leader. With one, its top is an exchange.
Level<SyncLink> level_within_host(Shape shape, int place, int count);
int ports_within_host(Shape shape);

// Recursive doubling over the leaders; peers are hosts. Those past the largest power of two are
// children.
Level<SyncLink> level_between_hosts(Shape shape, int host);
int ports_between_hosts(Shape shape);

}  // namespace transom
