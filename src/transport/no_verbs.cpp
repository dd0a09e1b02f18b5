// Takes the place of verbs/ in a build without rdma-core.
#include <unistd.h>

#include "transport/transport.h"

namespace transom {

constexpr const char* reason =
    "this build of Transom has no verbs support; install rdma-core's headers and configure "
    "--with-verbs";

std::unique_ptr<Transport> open_verbs_transport(const Settings& /*settings*/,
                                                Counters& /*counters*/,
                                                const PortChoice& /*choice*/) {
  fail(reason);
}

std::vector<UsablePort> usable_ports(const Settings& /*settings*/) { return {}; }

bool has_rdma_device() { return access("/sys/class/infiniband_verbs/uverbs0", F_OK) == 0; }

std::string describe_devices(const Settings& /*settings*/) { return concat(reason, "\n"); }

}  // namespace transom
