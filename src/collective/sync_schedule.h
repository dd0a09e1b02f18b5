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

// Each participant sends its value to all the others, and all combine the values in one order.
template <class Port>
struct Exchange {
  std::vector<Port> others;  // in combining order
  int place = 0;             // how many of `others` come before this PE
};

// One PE's part in one level. The PE receives its children's values. Then it sends the result to
// its parent and awaits the answer, or else runs its exchanges. Last, it answers its children.
template <class Port>
struct Level {
  std::vector<Port> children;
  std::optional<Port> parent;
  std::vector<Exchange<Port>> exchanges;
};

// One PE's part in one step of a schedule: whom it sends to, and whom it receives from.
struct Hop {
  static constexpr int nobody = -1;

  int to = nobody;
  int from = nobody;
};

// The properties of a group's layout that are the same on every member.
struct Shape {
  int hosts;
  int most_on_a_host;  // the most members on one host
};

// A tree over the `count` members of one host; peers are indices among those members. With several
// hosts the root is index 0, the leader. With one host, the top level is an exchange.
Level<SyncLink> level_within_host(Shape shape, int place, int count);
int ports_within_host(Shape shape);

// Recursive doubling over the leaders; peers are host indices. Hosts past the largest power of two
// are children.
Level<SyncLink> level_between_hosts(Shape shape, int host);
int ports_between_hosts(Shape shape);

}  // namespace transom
