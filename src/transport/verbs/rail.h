// One open port, with the protection domain that all our keys and queues on it share.
#pragma once

#include <deque>

#include "transport/verbs/ports.h"

namespace transom::verbs {

class Rail : Immovable {
 public:
  // Proves the port with real work, and throws if that fails.
  Rail(Port port, const Settings& settings, Counters& counters);

  const Port& port() const { return port_; }
  const ibv_device_attr& limits() const { return port_.device.orig_attr; }
  ibv_context* context() const { return port_.context.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  const Settings& settings() const { return settings_; }
  Counters& counters() const { return counters_; }

  // Whether a type 2B window the size of a fragment was really bound and invalidated.
  bool has_windows() const { return has_windows_; }

  // False if the program forks, and the kernel would then leave the device with the child's pages.
  bool can_pin_private_pages() const { return can_pin_private_pages_; }

  Owned<ibv_mr, ibv_dereg_mr> register_memory(std::span<std::byte> range, unsigned access) const;

  // The port's address and abilities, for people.
  std::string describe() const;

  // Throws "cannot <what> on <port>: <error>", with the cure for a lack of lockable memory.
  [[noreturn]] void fail_to(const std::string& what, int error) const;

 private:
  Port port_;
  const Settings& settings_;
  Counters& counters_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  bool has_windows_;
  bool can_pin_private_pages_;
};

using Rails = std::deque<Rail>;

// Whether pinned pages stay with the parent at a fork, as they do since Linux 5.12. ibv_fork_init()
// is no cure: it keeps them from the child.
bool kernel_copies_at_fork();

}  // namespace transom::verbs
