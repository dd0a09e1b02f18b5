#include "collective/sync_schedule.h"

#include <algorithm>
#include <bit>

namespace transom {
namespace {

// A wide tree has few steps, so an oversubscribed host schedules each PE about once. But the ports
// divide one sync buffer, and with more of them a cell could hardly hold a value.
constexpr int port_budget = 16;
constexpr int widest_radix = 8;

// How many multiples of `stride` lie in [0, count).
int multiples(int count, int stride) { return (count - 1) / stride + 1; }

int tree_ports(int count, int radix) {
  int ports = 0;
  for (; count > 1; count = multiples(count, radix)) ports += std::min(count, radix) - 1;
  return ports;
}

int radix_of(Shape shape) {
  const int spare = port_budget - ports_between_hosts(shape);
  int radix = widest_radix;
  while (radix > 2 && tree_ports(shape.most_on_a_host, radix) > spare) radix /= 2;
  return radix;
}

// An exchange between the members at the first `count` multiples of `stride`.
Exchange<SyncLink> flat_exchange(int place, int count, int stride, int first_port) {
  const auto port_for = [=](int at, int other) {
    return first_port + other - (other > at ? 1 : 0);
  };
  Exchange<SyncLink> exchange{.others = {}, .place = place};
  for (int other = 0; other < count; ++other) {
    if (other == place) continue;
    exchange.others.push_back({other * stride, port_for(place, other), port_for(other, place)});
  }
  return exchange;
}

int dimensions(int hosts) { return std::countr_zero(std::bit_floor(static_cast<unsigned>(hosts))); }

}  // namespace

Level<SyncLink> level_within_host(Shape shape, int place, int count) {
  const int radix = radix_of(shape);
  Level<SyncLink> level;
  for (int stride = 1, first_port = 0; stride < count; stride *= radix, first_port += radix - 1) {
    const int digit = place / stride % radix;
    if (shape.hosts == 1 && multiples(count, stride) <= radix) {
      level.exchanges.push_back(flat_exchange(digit, multiples(count, stride), stride, first_port));
      break;
    }
    if (digit != 0) {
      const int port = first_port + digit - 1;
      level.parent = SyncLink{place - digit * stride, port, port};
      break;
    }
    for (int child = 1; child < radix && place + child * stride < count; ++child) {
      const int port = first_port + child - 1;
      level.children.push_back({place + child * stride, port, port});
    }
  }
  return level;
}

int ports_within_host(Shape shape) { return tree_ports(shape.most_on_a_host, radix_of(shape)); }

Level<SyncLink> level_between_hosts(Shape shape, int host) {
  const int steps = dimensions(shape.hosts);
  const int cube = 1 << steps;
  Level<SyncLink> level;
  if (host >= cube) {
    level.parent = SyncLink{host - cube, steps, steps};
    return level;
  }
  if (host + cube < shape.hosts) level.children.push_back({host + cube, steps, steps});
  for (int step = 0; step < steps; ++step) {
    level.exchanges.push_back({{SyncLink{host ^ (1 << step), step, step}}, (host >> step) & 1});
  }
  return level;
}

int ports_between_hosts(Shape shape) {
  const int steps = dimensions(shape.hosts);
  return shape.hosts == 1 << steps ? steps : steps + 1;
}

}  // namespace transom
