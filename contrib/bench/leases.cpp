// Times two ways to let a peer at 256 MiB and to shut it out again: a lease on memory that stays
// registered, and a registration of its own. It needs an RDMA device, and connects it to itself.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "base/health.h"
#include "base/log.h"
#include "base/settings_table.h"
#include "transport/transport.h"

namespace transom {
namespace {

constexpr size_t lent_size = 256 * MiB;
constexpr int rounds = 9;
constexpr int loans_per_round = 32;

using Clock = std::chrono::steady_clock;

// No message is sent, so only a broken connection is ever heard of.
class Listener final : public Receiver {
 public:
  void closed(const std::string& cause, Fault /*fault*/) override { health.set_failed(cause); }

  Health health;
};

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

void print_median(const char* name, std::vector<double> times) {
  std::ranges::sort(times);
  std::printf("%s,private,%zu,%.3f\n", name, lent_size, times[times.size() / 2]);
}

void run() {
  std::vector<std::string> warnings;
  const Settings settings = read_settings(environ, warnings);
  for (const std::string& warning : warnings) log_line(no_pe, warning);

  std::vector<std::byte> memory(lent_size);
  Counters counters(false);
  Poller poller;
  Listener listener;
  const auto transport = open_verbs_transport(settings, counters);
  const auto worker = transport->open_worker({.poller = &poller});
  const auto parent = transport->register_memory(memory, Access::local, Paging::pinned);
  const auto near = worker->open(listener, {});
  const auto far = worker->open(listener, {});
  near->connect(far->address(), {});
  far->connect(near->address(), {});
  near->start();
  const auto lease = transport->make_lease();

  const auto make_progress = [&] {
    if (!worker->poll(PollMode::quick)) sched_yield();  // a software device works in kernel threads
    listener.health.check();
  };
  std::vector<double> first_lending;
  std::vector<double> lending;
  std::vector<double> registering;
  for (int round = 0; round < rounds; round++) {
    // A pipeline lends again and again. The first loan pays for the caches that the registration
    // has emptied.
    for (int loan = 0; loan < loans_per_round; loan++) {
      const auto start = Clock::now();
      lease->grant(*near, 0, parent, memory, Right::write);
      while (!lease->ready()) make_progress();
      while (!lease->revoke()) make_progress();
      (loan == 0 ? first_lending : lending).push_back(microseconds_since(start));
    }

    const auto start = Clock::now();
    transport->register_memory(memory, Access::symmetric, Paging::pinned).reset();
    registering.push_back(microseconds_since(start));
  }
  std::puts("benchmark,memory,size,latency_us");
  print_median("first-lease", first_lending);
  print_median("lease", lending);
  print_median("register", registering);
}

}  // namespace
}  // namespace transom

int main() {
  try {
    transom::run();
  } catch (const std::exception& error) {
    transom::log_line(transom::no_pe, error.what());
    return 1;
  }
}
