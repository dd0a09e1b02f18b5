// Everything that a user can set, with its default.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace transom {

struct Transports {
  bool shm = true;
  bool verbs = true;
  bool tcp = true;
  bool chosen = false;  // the user listed the transports, so an unusable one is an error
};

enum class AtomicsPolicy : uint8_t { automatic, cpu, nic };
enum class RegistrationPolicy : uint8_t { automatic, pinned, on_demand, staged };
enum class RendezvousScheme : uint8_t { automatic, pull, push, copy };
enum class LeaseKind : uint8_t { automatic, window, registration };
enum class Ordering : uint8_t { natural, weakest };
enum class GlobalsPolicy : uint8_t { automatic, shared, unshared };

// Which interfaces or devices may be used. Names may have a shell's wildcards.
struct Selection {
  std::vector<std::string> wanted{};  // best first; empty selects all
  std::vector<std::string> excluded{};

  bool empty() const { return wanted.empty() && excluded.empty(); }

  std::vector<std::string> items() const {
    std::vector<std::string> all = wanted;
    all.insert(all.end(), excluded.begin(), excluded.end());
    return all;
  }
};

struct PortRange {
  uint16_t first = 0;  // 0: the kernel chooses
  uint16_t last = 0;
};

inline constexpr unsigned max_rails = 4;
inline constexpr unsigned max_staging_depth = 64;

struct Settings {
  bool version = false;
  bool info = false;
  bool debug = false;
  size_t symmetric_size = 0;  // only checked and shown

  bool stats = false;
  Transports transports;
  AtomicsPolicy atomics = AtomicsPolicy::automatic;
  unsigned queue_depth = 256;
  unsigned direct_peers = 128;
  size_t batch_memory = 8 * MiB;
  unsigned peer_timeout = 60;  // seconds
  double hang_report = 300;    // seconds; 0: never
  bool check = false;
  bool check_blocks = false;  // no setting of its own: agree_on_settings() decides
  Ordering ordering = Ordering::natural;
  unsigned ordering_seed = 1;
  std::optional<std::string> profile;  // a directory
  bool trace = false;
  GlobalsPolicy globals = GlobalsPolicy::automatic;

  Selection tcp_interfaces;
  PortRange tcp_ports;

  Selection verbs_devices;
  std::optional<unsigned> verbs_gid_index;
  std::optional<unsigned> verbs_pkey;  // without the bit of membership
  std::optional<unsigned> verbs_traffic_class;
  unsigned verbs_service_level = 0;
  bool verbs_ordered_writes = false;
  unsigned rails = 1;
  RegistrationPolicy registration = RegistrationPolicy::automatic;
  size_t zero_copy_threshold = 256 * KiB;

  RendezvousScheme rendezvous = RendezvousScheme::automatic;
  size_t rendezvous_threshold = 32 * KiB;
  size_t staging_size = 512 * KiB;
  unsigned staging_depth = 3;  // one being copied in, one on the wire, one being copied out
  LeaseKind leases = LeaseKind::automatic;
  double verbs_retry_time = 0;  // seconds; 0: it follows peer_timeout
  bool verbs_quirks = true;

  std::optional<bool> cuda;  // unset: enabled by the first allocation in GPU memory
  size_t cuda_pin_limit = 4 * GiB;

  // The total size of a PE's two staging pools, one for each side of a rendezvous.
  size_t staging_memory() const { return 2 * staging_size * staging_depth; }
};

}  // namespace transom
