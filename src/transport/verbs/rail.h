// One open port, with the protection domain that all our keys and queues on it share.
#pragma once

#include <deque>

#include "transport/verbs/ports.h"
#include "transport/verbs/quirks.h"

namespace transom::verbs {

class Rail : Immovable {
 public:
  // What no attribute of a device tells.
  struct Findings {
    bool has_windows;
    size_t max_inline;
  };

  // Tests the port with real transfers, and throws if they fail.
  Rail(Port port, const Settings& settings, Counters& counters);

  const Port& port() const { return port_; }
  const ibv_device_attr& limits() const { return port_.device.orig_attr; }
  ibv_context* context() const { return port_.context.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  Quirks quirks() const {
    return settings_.verbs_quirks ? quirks_of_vendor(limits().vendor_id) : Quirks{};
  }
  const Settings& settings() const { return settings_; }
  Counters& counters() const { return counters_; }

  // Whether a type 2B window the size of a fragment was really bound and invalidated.
  bool has_windows() const { return findings_.has_windows; }

  // False if the program may fork on a kernel that can give pinned pages to the child.
  bool can_pin_private_pages() const { return can_pin_private_pages_; }

  Owned<ibv_mr, ibv_dereg_mr> register_memory(std::span<std::byte> range, unsigned access) const;

  // Describes the port's address and capabilities. `in_full` runs the on-demand paging probe, and
  // adds a line on the hardware.
  std::string describe(bool in_full) const;

  // Throws "cannot <what> on <port>: <error>", with the cure for a lack of lockable memory.
  [[noreturn]] void fail_to(const std::string& what, int error) const;

 private:
  Port port_;
  const Settings& settings_;
  Counters& counters_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  Findings findings_;
  bool can_pin_private_pages_;
};

using Rails = std::deque<Rail>;

// Whether pinned pages stay with the parent at a fork, as they do since Linux 5.12. ibv_fork_init()
// is no substitute, because it removes those pages from the child.
bool kernel_copies_at_fork();

}  // namespace transom::verbs
