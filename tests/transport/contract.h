// What every transport owes its callers.
#pragma once

#include "transport/checks.h"
#include "transport/setup.h"

namespace transom::test {

class Contract : public VariantTest {
 protected:
  // More than every threshold, and than the whole staging pool.
  static size_t large() {
    const Settings settings = GetParam().settings(0);
    return std::max(settings.zero_copy_threshold, settings.staging_size * settings.staging_depth) +
           settings.staging_size + 13;
  }

  // One size for each way of sending.
  static std::vector<size_t> typical_sizes() {
    const Settings settings = GetParam().settings(0);
    return {8,      24, 1000, settings.rendezvous_threshold - 1, settings.rendezvous_threshold + 1,
            large()};
  }
};

}  // namespace transom::test
