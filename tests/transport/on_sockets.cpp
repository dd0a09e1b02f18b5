// The transports that need no device.
#include "transport/platform.h"

namespace transom::test::platform {

std::string enter() {
  enter_private_network();
  return {};
}

// The kernel keeps nothing for these transports but descriptors, which every test counts.
void reset() {}
void expect_clean() {}

std::vector<std::string> device_names() { return {}; }

Transports between_hosts() { return {true, false, true, true}; }

std::vector<Variant> contract_variants() {
  using namespace with;
  return {shm(), tcp(), tcp() + default_sizes(), tcp() + depth(1) + tiny_pool(), tcp() + depth(2)};
}

}  // namespace transom::test::platform
